"""The methods that ``train`` offers."""

#: The strengths that each method tries by default; None for a method that has none.
STRENGTHS: dict[str, tuple[float, ...] | None] = {
    "disco": (0, 10, 30, 100, 300, 1000),
    "adversary": (0, 3, 10, 30, 100, 300),
    "planing": None,
    "quantile": None,
    "none": None,
}
