"""The auxiliary caption decoder. It shapes the tokens in training; users never read its captions.

Axes: B posts, L caption words, T image and video tokens, D width.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

PAD, EDGE, UNKNOWN = SPECIAL = range(3)  # EDGE opens and closes a caption
MAX_LENGTH = 20
MAX_VOCABULARY = 1000


def caption_words(caption: str) -> list[str]:
    return re.findall(r"\w+", caption.lower())


def build_vocabulary(captions: Iterable[str]) -> tuple[str, ...]:
    counts = Counter(word for caption in captions for word in caption_words(caption))
    return tuple(sorted(word for word, n in counts.most_common(MAX_VOCABULARY) if n > 1))


class CaptionDecoder(nn.Module):
    def __init__(self, vocabulary: Sequence[str], width: int, heads: int) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.ids = {word: len(SPECIAL) + index for index, word in enumerate(vocabulary)}
        self.embed = nn.Embedding(len(SPECIAL) + len(vocabulary), width)
        self.places = nn.Parameter(torch.randn(MAX_LENGTH + 1, width))
        self.layer = nn.TransformerDecoderLayer(width, heads, 2 * width, 0.0, batch_first=True)
        self.out = nn.Linear(width, self.embed.num_embeddings)

    def forward(self, ids: Tensor, tokens: Tensor, mask: Tensor) -> Tensor:
        """Logits for the word after each of `ids` [B, L], given `tokens` [B, T, D]."""
        length = ids.shape[1]
        future = nn.Transformer.generate_square_subsequent_mask(length, ids.device)
        x = self.embed(ids) + self.places[:length]
        logits: Tensor = self.out(self.layer(x, tokens, future, memory_key_padding_mask=~mask))
        return logits

    def loss(self, captions: Sequence[str], tokens: Tensor, mask: Tensor) -> Tensor:
        rows = [
            torch.tensor([EDGE, *[self.ids.get(w, UNKNOWN) for w in words[:MAX_LENGTH]], EDGE])
            for words in map(caption_words, captions)
        ]
        ids = pad_sequence(rows, True, PAD).to(tokens.device)
        return F.cross_entropy(self(ids[:, :-1], tokens, mask).mT, ids[:, 1:], ignore_index=PAD)

    @torch.no_grad()
    def generate(self, tokens: Tensor, mask: Tensor) -> list[str]:
        """Greedy captions."""
        ids = torch.full((len(tokens), 1), EDGE, device=tokens.device)
        for _ in range(MAX_LENGTH):
            logits = self(ids, tokens, mask)[:, -1]
            logits[:, [PAD, UNKNOWN]] = -torch.inf
            ids = torch.cat([ids, logits.argmax(-1, keepdim=True)], 1)
        rows = [[*row, EDGE] for row in ids[:, 1:].tolist()]
        return [
            " ".join(self.vocabulary[i - len(SPECIAL)] for i in row[: row.index(EDGE)])
            for row in rows
        ]
