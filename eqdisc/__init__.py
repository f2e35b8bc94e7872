"""Find the PDE behind space-time data, and learn what the data cannot determine."""

from importlib import import_module
from typing import Any

from eqdisc.loading import loading

__version__ = "0.1.0"

# Names load on first use, so that `import eqdisc` and `eqdisc --help` stay instant.
_EXPORTS = {
    "DataError": "errors",
    "Design": "analysis.designs",
    "EqdiscError": "errors",
    "Equation": "symbolic.equation",
    "EquationError": "errors",
    "Fit": "inference.fit",
    "InputError": "errors",
    "Library": "symbolic.library",
    "Observations": "data.observations",
    "Solution": "pinn.forward.solution",
    "SolverError": "errors",
    "conservation_laws": "symbolic.conservation.laws",
    "add_noise": "numerics.spectral.noise",
    "advise": "analysis.advice",
    "degeneracies": "symbolic.degeneracy",
    "examine": "analysis.examination",
    "identify": "pipeline",
    "libraries": "symbolic.catalogue",
    "load_library": "symbolic.catalogue",
    "plot_conservation": "report.curves",
    "plot_field": "report.fields",
    "plot_prediction": "report.curves",
    "plot_profile": "report.valleys",
    "plot_screen": "report.curves",
    "plot_training": "report.curves",
    "plot_valley": "report.valleys",
    "predict": "analysis.prediction",
    "profile": "analysis.profiles",
    "read": "data.reading",
    "write": "data.writing",
    "write_report": "report.page",
    "simulate": "numerics.spectral.simulation",
    "solitary_wave": "numerics.spectral.solitary",
    "solutions": "symbolic.solutions",
    "solve": "pinn.forward.solving",
    "start": "numerics.spectral.starts",
    "sweep": "sweeps.running",
    "sweep_summary": "sweeps.tables",
    "traveling_wave": "numerics.spectral.solitary",
    "vortex_tracks": "analysis.tracks",
}
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'eqdisc' has no attribute {name!r}")
    with loading(module := f"eqdisc.{_EXPORTS[name]}"):
        return getattr(import_module(module), name)


def __dir__() -> list[str]:
    return __all__
