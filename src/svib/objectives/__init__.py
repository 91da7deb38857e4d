"""What a head minimises. The order here is that of the tables and the legends."""

from svib.core.plugins import Registry

OBJECTIVES = Registry(
    "OBJECTIVE",
    "loss",
    {
        "mle": "svib.objectives.mle",
        "vib": "svib.objectives.vib",
        "vceb": "svib.objectives.vceb",
        "svib": "svib.objectives.svib",
        "svceb": "svib.objectives.svceb",
        "confidence_penalty": "svib.objectives.confidence_penalty",
        "label_smoothing": "svib.objectives.label_smoothing",
    },
)
