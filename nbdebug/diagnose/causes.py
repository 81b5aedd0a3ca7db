"""Ranks the causes. Each is one function, which answers only with evidence a user can check."""

from collections.abc import Callable

from nbdebug.diagnose import coordinate_causes, number_causes, size_causes
from nbdebug.diagnose.case import Case, Guess

CAUSES: list[Callable[[Case], Guess | None]] = [
    number_causes.non_finite,
    number_causes.overflow,
    number_causes.not_probability,
    number_causes.sentinel,
    number_causes.stray_values,
    size_causes.off_by_one,
    size_causes.table_too_small,
    size_causes.wrong_tensor,
    size_causes.positions_of_other_tensor,
    size_causes.batch_offsets,
    size_causes.mask_of_other_shape,
    coordinate_causes.swapped_axes,
    coordinate_causes.scale_mismatch,
    coordinate_causes.grid_in_pixels,
    coordinate_causes.byte_scale,
    coordinate_causes.grey_levels,
    coordinate_causes.offset,
    coordinate_causes.unclipped,
]
_MAX_CAUSES = 3
# A runner-up this much weaker than the best only distracts.
_MAX_GAP = 18


def rank(case: Case) -> list[Guess]:
    guesses = sorted(filter(None, (cause(case) for cause in CAUSES)), key=lambda g: -g.strength)
    best_of_kind: dict[str, Guess] = {}
    for guess in guesses:
        if guess.strength >= guesses[0].strength - _MAX_GAP:
            best_of_kind.setdefault(guess.kind, guess)
    unknown = Guess(
        "unknown",
        0,
        "no clear cause: the values fit no pattern that nbdebug knows",
        f"start from the bad values' positions, and check the code that makes {case.values}",
    )
    return list(best_of_kind.values())[:_MAX_CAUSES] or [unknown]
