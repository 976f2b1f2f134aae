"""The closed classes of English words that the ops must know."""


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
    millionth thirds ii iii iv vi vii viii ix xi xii xiii xiv xv xvi
""")
DETERMINERS = _set("a an the my your his its our their every another whose")
BEFORE_VERBS = _set("i we they he she can could will would shall should may might must please i'll i'd we'll 'll")
AUXILIARIES = _set("am is are was were be been being do does did have has had can could will would may might must")
STOP_WORDS = (
    DETERMINERS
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
