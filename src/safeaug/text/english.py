"""The English words that the ops know without a word list: closed classes, and the commonest opposites."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATIONS = _set("""
    not no never none nothing nobody noone nowhere neither nor non nope cannot without hardly scarcely barely seldom
    rarely unable unless aint arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt mightnt mustnt neednt shant
    shouldnt wasnt werent wont wouldnt ain aren couldn didn doesn hadn hasn isn mustn shouldn wasn weren wouldn
    fail fails failed lack lacks lacked lacking
""")
NEGATING_CLITICS = _set("n't nt 't t")
NUMBERS = _set("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion trillion
    dozen tens hundreds thousands millions billions trillions dozens half twice thrice first second third fourth fifth
    sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth
    nineteenth twentieth thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth hundredth thousandth
    millionth thirds double triple quadruple ii iii iv vi vii viii ix xi xii xiii xiv xv xvi
""")
BEFORE_NOUNS = _set("a an the my your his its our their every another whose of from with in into at for by")
BEFORE_VERBS = _set("i we they he she can could will would shall should may might must please i'll i'd we'll 'll")
AUXILIARIES = _set("""
    am is are was were be been being do does did have has had can could will would shall should may might must
""")
LINKING = _set("""
    feel feels felt look looks looked seem seems seemed sound sounds sounded taste tastes tasted smell smells become
    becomes became appear appears appeared
""")
"""Verbs that pass a negation on to the word after them."""
STOP_WORDS = (
    BEFORE_NOUNS
    | BEFORE_VERBS
    | AUXILIARIES
    | _set("""
    me mine you yours him her hers it us ours them theirs myself yourself himself herself itself ourselves themselves
    this that these those what which who whom when where why how whatever whoever whenever wherever however there here
    all any both each either few many much more most less least other others own same several some such enough
    anyone anybody anything anywhere someone somebody something somewhere everyone everybody everything everywhere
    about above across after against along among around as at before behind below beneath beside besides between beyond
    by despite down during except for from in inside into like near of off on onto out outside over past per since
    through throughout till to toward towards under until up upon versus via vs with within
    and but or so yet if because although though while whereas whether than then thus therefore else instead
    again ago almost already also always anymore away back even ever just now often once only quite rather really still
    too very well yes yeah oh ok okay hi hello hey etc having doing done get gets got getting gotten going let ought
    im ive ca wo mr mrs ms dr st jr
""")
)
FILLERS = _set("actually also just now really then")
"""Stop words that may be inserted, since they say nothing."""

PRAISE = _set("""
    good better best great excellent fine nice lovely wonderful amazing awesome brilliant superb fantastic terrific
    perfect beautiful pretty charming delightful pleasant enjoyable entertaining interesting fascinating engaging
    exciting funny fun clever smart intelligent wise fresh original powerful impressive remarkable outstanding
    effective successful happy glad pleased satisfied positive delicious tasty helpful useful friendly kind polite
    honest fair reliable safe clean healthy love adore enjoy like liked admire praise recommend joy pleasure delight
    success triumph masterpiece beauty hope benefit improve
""")
BLAME = _set("""
    bad worse worst poor terrible awful horrible dreadful lousy mediocre nasty ugly disgusting boring dull tedious
    bland stale lame silly stupid dumb foolish ridiculous pointless useless worthless annoying irritating disappointing
    frustrating painful weak shallow clumsy sloppy sad unhappy angry upset disappointed miserable negative rude cruel
    evil mean dangerous dirty sick hate despise dislike detest blame criticize complain pain misery failure disaster
    mess waste trash garbage despair harm ruin worsen
""")
# On each line, a word never replaces one from across a bar.
_SIDES = """
    big large huge enormous giant | small little tiny
    long tall | short brief
    high upper top | low bottom
    wide broad thick fat | narrow thin slim
    deep | shallow
    heavy dark | light bright
    fast quick rapid | slow
    hot warm | cold cool
    old ancient | new young modern
    early earlier earliest | late later latest
    hard difficult tough complex complicated | easy simple soft
    strong | weak
    rich wealthy | poor
    cheap | expensive costly
    full | empty
    wet | dry
    loud noisy | quiet silent
    true real genuine right correct | false fake wrong
    left | right
    open opened | close closed shut
    alive live life birth born | dead die died death
    maximum max major majority | minimum min minor minority
    public | private
    internal inner interior indoor domestic | external outer exterior outdoor foreign
    physical | virtual mental
    temporary | permanent
    present presence | absent absence
    same similar | different
    common usual normal | rare strange
    optimistic | pessimistic
    guilty | innocent
    north northern | south southern
    east eastern | west western
    front forward ahead next future | rear backward previous past
    day morning | night evening
    today | tomorrow | yesterday
    summer | winter
    man men male boy father son brother husband king | woman women female girl mother daughter sister wife queen
    parent adult | child children
    friend ally | enemy foe
    war | peace
    question ask | answer reply
    buy bought purchase buyer | sell sold sale seller
    win won winner victory gain profit find found | lose lost loser loss defeat
    start begin began begun beginning | stop end finish
    accept approve allow permit admit agree confirm | reject refuse decline deny forbid prohibit cancel
    increase rise rose raise grow expand add | decrease fall fell drop reduce lower shrink remove subtract delete
    give gave given send sent lend | take took taken receive borrow
    deposit credit | withdraw withdrawal debit
    save earn | spend spent
    come came arrive arrival enter entrance | go went gone leave depart departure exit
    stay remain | leave depart
    automatic automatically automated | manual manually
    beforehand previously | afterward afterwards subsequently
    obvious | subtle
    push | pull
    remember | forget forgot forgotten
    create build built | destroy
    attack | defend
    laugh | cry
    include inclusion | exclude exclusion
    import | export
    input | output
    enable encourage | disable discourage
    upload upgrade | download downgrade
    incoming | outgoing
    horizontal | vertical
    second | minute | hour hourly | day daily | week weekly | month monthly | year yearly annual | decade | century
    monday | tuesday | wednesday | thursday | friday | saturday | sunday
    black | white | red | green | blue | yellow | grey gray | brown | pink | purple | orange
    inch | foot feet | yard | mile | meter metre | kilometer kilometre
    dollar | euro | pound | cent
    pound | ounce | gram | kilogram kilo | ton
"""
SIDES = ((PRAISE, BLAME), *(tuple(map(_set, line.split("|"))) for line in _SIDES.strip().splitlines()))
