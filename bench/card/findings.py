"""What one check measured, and which of its conditions did not hold."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    figures: dict[str, object] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def record(self, **figures: float) -> None:
        self.figures |= {name: float(f"{value:.4g}") for name, value in figures.items()}

    def require(self, holds: object, failure: str) -> None:
        if not holds:
            self.failures.append(failure)
