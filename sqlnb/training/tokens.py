"""From the text options to how each column becomes words."""

import re
from collections.abc import Mapping, Sequence

from sqlnb.errors import UsageError
from sqlnb.keywords import split
from sqlnb.options import ModelOptions
from sqlnb.scoring.reasons import ENGLISH_STOP_WORDS
from sqlnb.sources.profile import Profile
from sqlnb.spec import Column, Feature, Tokens

# The scripts that have no spaces between words, by the run of characters that is about a word:
# Chinese characters and Japanese kana; then Thai, Lao, Burmese and Khmer, which are alphabets.
_WITHOUT_SPACES = {
    2: re.compile("[\u3040-\u30ff\u3400-\u9fff]"),
    4: re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"),
}
# In those scripts, a shorter value is a word or a name. A text with more spaces is already split.
_SHORTEST_SENTENCE, _CHARACTERS_FOR_A_SPACE = 4, 8


def by_characters(options: ModelOptions) -> Mapping[str, int]:
    """Return the columns that `char_ngrams` names."""
    named = options.char_ngrams
    return named if isinstance(named, Mapping) else {}


def run_for_script(profile: Profile) -> int | None:
    """Return the longest run of characters to count, if the texts' words have no spaces between."""
    if all(map(str.isascii, profile.beginnings)):
        return None
    text, rows = "".join(profile.beginnings.elements()), profile.beginnings.total()
    fewest = max(_SHORTEST_SENTENCE * rows, _CHARACTERS_FOR_A_SPACE * text.count(" "))
    for run, script in _WITHOUT_SPACES.items():
        if (found := len(script.findall(text))) * 2 > len(text) and found >= fewest:
            return run
    return None


def tokens_for(
    columns: Sequence[Column], profiles: Mapping[str, Profile], options: ModelOptions
) -> dict[str, Tokens]:
    stop_words = _stop_words(options)
    named = {name.casefold(): length for name, length in by_characters(options).items()}
    tokens = {}
    for column in columns:
        length = named.get(column.name.casefold()) if named else options.char_ngrams
        if length is None and column.family == "text":
            length = run_for_script(profiles[column.name])
        if column.family == "list":
            tokens[column.name] = Tokens("item")
        elif not isinstance(length, int):
            tokens[column.name] = Tokens("word", options.ngrams, stop_words)
        else:
            tokens[column.name] = Tokens("character", length)
    return tokens


def refuse_idle_options(features: Sequence[Feature], options: ModelOptions) -> None:
    """Refuse an option for text that would change none of these features."""
    units = {each.tokens.unit for each in features if each.tokens}
    has_vocabulary = bool(units - {"column"})
    is_idle = {
        "--ngrams": options.ngrams > 1 and "word" not in units,
        "--stop-words": options.stop_words and "word" not in units,
        "--char-ngrams": options.char_ngrams and "character" not in units,
        "--min-count": options.min_count > 1 and not has_vocabulary,
        "--max-words": options.max_words and not has_vocabulary,
    }
    for flag in filter(is_idle.get, is_idle):
        if "character" in units:
            raise UsageError(f"{flag} is for words, and every text is read as runs of characters.")
        raise UsageError(
            f"{flag} is for text, and no column is read as text. Leave it out, or name such a "
            "column with --kind COL=multinomial."
        )


def _stop_words(options: ModelOptions) -> tuple[str, ...]:
    words = {word for item in split(options.stop_words) for word in item.lower().split()}
    if "english" in words:
        words = (words - {"english"}) | set(ENGLISH_STOP_WORDS)
    return tuple(sorted(words))
