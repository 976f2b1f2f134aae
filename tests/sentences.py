"""Small text data and a small text encoder, made on the spot."""

import numpy as np
import pandas as pd

TOPICS = {
    "food": "soup bread cheese apple salad onion butter rice lemon honey pepper carrot",
    "sport": "tennis goal team coach league match sprint racket stadium referee medal player",
    "music": "piano violin chord melody rhythm singer opera guitar drum chorus tempo album",
}
FILLER = "the a my your new old very quite today again really some that this was is with near about after"


def sentences(count, seed=0):
    """Each has three words of its topic among five of no topic, and sometimes one of another."""
    rng, names, rows = np.random.default_rng(seed), list(TOPICS), []
    for at in range(count):
        own, other = TOPICS[names[at % 3]].split(), TOPICS[rng.choice(names)].split()
        words = [*rng.choice(own, 3), *rng.choice(FILLER.split(), 5), *rng.choice(other, 1)]
        rows.append((" ".join(rng.permutation(words)).capitalize() + ".", names[at % 3]))
    return pd.DataFrame(rows, columns=["text", "label"])


def save_encoder(folder, *, cased=False, width=32, spread=0.02):
    """A one-layer BERT whose only knowledge is that the words of a topic are somewhat alike."""
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    words = ["[PAD]", "[UNK]", *" ".join(TOPICS.values()).split(), *FILLER.split(), ".", "The"]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=not cased)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    sizes = {"hidden_size": width, "intermediate_size": width, "num_hidden_layers": 1, "num_attention_heads": 2}
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        model = hf.BertModel(
            hf.BertConfig(**sizes, vocab_size=len(words), max_position_embeddings=66, initializer_range=spread)
        )
        model.embeddings.word_embeddings.weight[2:38] += 0.02 * torch.randn(3, width).repeat_interleave(12, 0)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
