"""The stages, in order. Each imports lazily, so that all can be declared without torch."""

from svib.pipeline.stages import attack, check, compare, extract, finetune, prepare, report, train

STAGES = {
    module.__name__.rpartition(".")[2]: module.STAGE
    for module in (check, prepare, finetune, extract, train, attack, compare, report)
}


# `check` writes down what each of these reads.
RECORDED = {name: stage for name, stage in STAGES.items() if stage.params or stage.outside}
