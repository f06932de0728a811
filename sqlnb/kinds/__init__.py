"""One module for each likelihood. A new kind is one module and one line here."""

from collections.abc import Iterable

from sqlnb.errors import UsageError, not_found
from sqlnb.kinds.base import Kind
from sqlnb.kinds.bernoulli import Bernoulli
from sqlnb.kinds.binned import Binned
from sqlnb.kinds.categorical import Categorical
from sqlnb.kinds.complement import Complement
from sqlnb.kinds.flag import Flag
from sqlnb.kinds.gaussian import Gaussian
from sqlnb.kinds.multinomial import Multinomial
from sqlnb.kinds.pair import Pair
from sqlnb.spec import Feature

# In the order that their tables are built: a kind may read those of the kinds before it.
KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        Categorical(),
        Flag(),
        Binned(),
        Pair([Categorical(), Flag(), Binned()]),
        Gaussian(),
        Multinomial(),
        Bernoulli(),
        Complement(),
    )
}
# Those that `--kind` takes.
NAMED_KINDS = [kind.name for kind in KINDS.values() if kind.for_columns]


def kind_named(name: str) -> Kind:
    if name.lower() not in NAMED_KINDS:
        raise UsageError(not_found("kind", name, NAMED_KINDS))
    return KINDS[name.lower()]


def by_kind(features: Iterable[Feature]) -> list[tuple[Kind, list[Feature]]]:
    groups: dict[str, list[Feature]] = {name: [] for name in KINDS}
    for feature in features:
        groups[feature.kind].append(feature)
    return [(KINDS[name], members) for name, members in groups.items() if members]
