# `svib upgrade` writes svib's stages, and keeps any that you add.
stages:
  check:
    matrix:
      task: ${run}
    cmd: python stages/run.py check ${item.task}
    deps:
      - params.yaml
      - plugins
      - stages/run.py
      - src/svib/numerics/devices.py
      - src/svib/pipeline/stages/check.py
    outs:
      - data/${item.task}/inputs: {persist: true}
    always_changed: false
  prepare:
    matrix:
      task: ${run}
    cmd: python stages/run.py prepare ${item.task}
    params:
      - tasks.${item.task}.data
    deps:
      - data/${item.task}/inputs/prepare.json
      - stages/run.py
      - src/svib/core/formats.py
      - src/svib/core/section.py
      - src/svib/data
      - src/svib/pipeline/stages/prepare.py
    outs:
      - data/${item.task}/splits
  finetune:
    matrix:
      task: ${run}
    cmd: python stages/run.py finetune ${item.task}
    params:
      - tasks.${item.task}.backbone
    deps:
      - data/${item.task}/inputs/finetune.json
      - data/${item.task}/splits
      - stages/run.py
      - src/svib/attacks/distance/changes.py
      - src/svib/attacks/distance/fewest_changes.py
      - src/svib/attacks/distance/guesses.py
      - src/svib/attacks/image/losses.py
      - src/svib/attacks/proposals.py
      - src/svib/attacks/text/lexicon.py
      - src/svib/attacks/text/pwws.py
      - src/svib/attacks/text/queries.py
      - src/svib/attacks/text/search.py
      - src/svib/attacks/text/words.py
      - src/svib/core/arrays.py
      - src/svib/core/formats.py
      - src/svib/core/section.py
      - src/svib/data/decoding.py
      - src/svib/data/depth.py
      - src/svib/data/examples.py
      - src/svib/data/image_files.py
      - src/svib/data/locations.py
      - src/svib/data/pairs.py
      - src/svib/models
      - src/svib/numerics
      - src/svib/pipeline/stages/finetune.py
      - src/svib/pipeline/stages/inputs.py
      - src/svib/training/bound.py
      - src/svib/training/finetuning
    outs:
      - data/${item.task}/backbone
      - data/${item.task}/work/finetune
  extract:
    matrix:
      task: ${run}
    cmd: python stages/run.py extract ${item.task}
    deps:
      - data/${item.task}/inputs/extract.json
      - data/${item.task}/splits
      - data/${item.task}/backbone
      - stages/run.py
      - src/svib/attacks/distance/changes.py
      - src/svib/attacks/distance/fewest_changes.py
      - src/svib/attacks/distance/guesses.py
      - src/svib/attacks/image/losses.py
      - src/svib/attacks/proposals.py
      - src/svib/attacks/text/lexicon.py
      - src/svib/attacks/text/pwws.py
      - src/svib/attacks/text/queries.py
      - src/svib/attacks/text/search.py
      - src/svib/attacks/text/words.py
      - src/svib/core/arrays.py
      - src/svib/core/formats.py
      - src/svib/core/section.py
      - src/svib/data/decoding.py
      - src/svib/data/depth.py
      - src/svib/data/examples.py
      - src/svib/data/image_files.py
      - src/svib/data/locations.py
      - src/svib/data/pairs.py
      - src/svib/models
      - src/svib/numerics
      - src/svib/pipeline/stages/extract.py
      - src/svib/pipeline/stages/inputs.py
      - src/svib/pipeline/stages/retention.py
      - src/svib/training/bound.py
    outs:
      - data/${item.task}/features
      - data/${item.task}/retention
      - data/${item.task}/work/extract
  train:
    matrix:
      task: ${run}
    cmd: python stages/run.py train ${item.task}
    params:
      - tasks.${item.task}.head
      - tasks.${item.task}.train
      - tasks.${item.task}.grid
    deps:
      - data/${item.task}/inputs/train.json
      - data/${item.task}/splits
      - data/${item.task}/backbone
      - data/${item.task}/features
      - plugins
      - stages/run.py
      - src/svib/core/arrays.py
      - src/svib/core/formats.py
      - src/svib/core/records.py
      - src/svib/core/section.py
      - src/svib/data/decoding.py
      - src/svib/data/depth.py
      - src/svib/data/examples.py
      - src/svib/data/image_files.py
      - src/svib/data/locations.py
      - src/svib/data/pairs.py
      - src/svib/models/bank.py
      - src/svib/models/products.py
      - src/svib/models/sampling.py
      - src/svib/models/stored.py
      - src/svib/numerics
      - src/svib/objectives/__init__.py
      - src/svib/objectives/base.py
      - src/svib/objectives/confidence_penalty.py
      - src/svib/objectives/grid.py
      - src/svib/objectives/index.py
      - src/svib/objectives/label_smoothing.py
      - src/svib/objectives/loss.py
      - src/svib/objectives/mle.py
      - src/svib/objectives/svceb.py
      - src/svib/objectives/svib.py
      - src/svib/objectives/vceb.py
      - src/svib/objectives/vib.py
      - src/svib/pipeline/stages/head_records.py
      - src/svib/pipeline/stages/inputs.py
      - src/svib/pipeline/stages/train.py
      - src/svib/pipeline/stages/trained_heads.py
      - src/svib/training/adam.py
      - src/svib/training/config.py
      - src/svib/training/cuda_graph.py
      - src/svib/training/draws.py
      - src/svib/training/information.py
      - src/svib/training/loop.py
      - src/svib/training/predictions.py
      - src/svib/training/step.py
    outs:
      - data/${item.task}/heads
      - data/${item.task}/predictions.parquet
      - data/${item.task}/training.parquet
      - data/${item.task}/latents
      - data/${item.task}/work/train
  attack:
    matrix:
      task: ${run}
    cmd: python stages/run.py attack ${item.task}
    params:
      - tasks.${item.task}.head
      - tasks.${item.task}.train
      - tasks.${item.task}.grid
      - tasks.${item.task}.attacks
      - tasks.${item.task}.select
    deps:
      - data/${item.task}/inputs/attack.json
      - data/${item.task}/splits
      - data/${item.task}/backbone
      - data/${item.task}/features
      - data/${item.task}/heads
      - data/${item.task}/predictions.parquet
      - plugins
      - stages/run.py
      - src/svib/attacks/__init__.py
      - src/svib/attacks/base.py
      - src/svib/attacks/budgets.py
      - src/svib/attacks/config.py
      - src/svib/attacks/distance
      - src/svib/attacks/evaluator.py
      - src/svib/attacks/function.py
      - src/svib/attacks/head_by_head.py
      - src/svib/attacks/image
      - src/svib/attacks/libraries.py
      - src/svib/attacks/probe.py
      - src/svib/attacks/proposals.py
      - src/svib/attacks/records.py
      - src/svib/attacks/results.py
      - src/svib/attacks/text
      - src/svib/attacks/transfer.py
      - src/svib/attacks/view.py
      - src/svib/core/arrays.py
      - src/svib/core/formats.py
      - src/svib/core/records.py
      - src/svib/core/section.py
      - src/svib/data/decoding.py
      - src/svib/data/depth.py
      - src/svib/data/examples.py
      - src/svib/data/image_files.py
      - src/svib/data/locations.py
      - src/svib/data/pairs.py
      - src/svib/evaluation/attack_records.py
      - src/svib/evaluation/bootstrap.py
      - src/svib/evaluation/config.py
      - src/svib/evaluation/distances.py
      - src/svib/evaluation/findings.py
      - src/svib/evaluation/intervals.py
      - src/svib/evaluation/measures.py
      - src/svib/evaluation/needs.py
      - src/svib/evaluation/outcomes.py
      - src/svib/evaluation/scores.py
      - src/svib/evaluation/selection.py
      - src/svib/evaluation/sentences.py
      - src/svib/evaluation/significance.py
      - src/svib/evaluation/withholding.py
      - src/svib/models
      - src/svib/numerics
      - src/svib/objectives
      - src/svib/pipeline/stages/attack.py
      - src/svib/pipeline/stages/attack_requests.py
      - src/svib/pipeline/stages/attack_results.py
      - src/svib/pipeline/stages/attack_units.py
      - src/svib/pipeline/stages/distance_results.py
      - src/svib/pipeline/stages/fresh_seeds.py
      - src/svib/pipeline/stages/head_records.py
      - src/svib/pipeline/stages/inputs.py
      - src/svib/pipeline/stages/trained_heads.py
      - src/svib/training/adam.py
      - src/svib/training/config.py
      - src/svib/training/cuda_graph.py
      - src/svib/training/draws.py
      - src/svib/training/information.py
      - src/svib/training/loop.py
      - src/svib/training/predictions.py
      - src/svib/training/step.py
    outs:
      - data/${item.task}/attacks
      - data/${item.task}/fresh
      - data/${item.task}/work/attack
  compare:
    matrix:
      task: ${run}
    cmd: python stages/run.py compare ${item.task}
    params:
      - tasks.${item.task}.attacks
      - tasks.${item.task}.select
    deps:
      - data/${item.task}/inputs/compare.json
      - data/${item.task}/splits
      - data/${item.task}/backbone/manifest.json
      - data/${item.task}/retention
      - data/${item.task}/heads
      - data/${item.task}/predictions.parquet
      - data/${item.task}/training.parquet
      - data/${item.task}/attacks
      - data/${item.task}/fresh
      - plugins
      - stages/run.py
      - src/svib/core/formats.py
      - src/svib/core/records.py
      - src/svib/core/section.py
      - src/svib/evaluation/attack_records.py
      - src/svib/evaluation/bootstrap.py
      - src/svib/evaluation/caveats.py
      - src/svib/evaluation/config.py
      - src/svib/evaluation/curves.py
      - src/svib/evaluation/distances.py
      - src/svib/evaluation/findings.py
      - src/svib/evaluation/intervals.py
      - src/svib/evaluation/masking.py
      - src/svib/evaluation/measures.py
      - src/svib/evaluation/needs.py
      - src/svib/evaluation/outcomes.py
      - src/svib/evaluation/scores.py
      - src/svib/evaluation/selection.py
      - src/svib/evaluation/sentences.py
      - src/svib/evaluation/significance.py
      - src/svib/evaluation/tables.py
      - src/svib/evaluation/verdict.py
      - src/svib/evaluation/withholding.py
      - src/svib/objectives/__init__.py
      - src/svib/objectives/base.py
      - src/svib/objectives/confidence_penalty.py
      - src/svib/objectives/grid.py
      - src/svib/objectives/index.py
      - src/svib/objectives/label_smoothing.py
      - src/svib/objectives/looks.py
      - src/svib/objectives/mle.py
      - src/svib/objectives/svceb.py
      - src/svib/objectives/svib.py
      - src/svib/objectives/vceb.py
      - src/svib/objectives/vib.py
      - src/svib/pipeline/stages/compare.py
    outs:
      - reports/${item.task}/findings.json: {cache: false}
      - reports/${item.task}/heads.csv: {cache: false}
      - reports/${item.task}/comparisons.csv: {cache: false}
      - reports/${item.task}/curves.csv: {cache: false}
      - reports/${item.task}/measures.json: {cache: false}
      - reports/${item.task}/checks.json: {cache: false}
      - reports/${item.task}/verdict.json: {cache: false}
    metrics:
      - reports/${item.task}/metrics.json: {cache: false}
    plots:
      - reports/${item.task}/plots/training.csv: {cache: false, template: stages/training.vl.json, x: epoch, y: value, title: '${item.task}: training of the selected settings'}
  report:
    matrix:
      task: ${run}
    cmd: python stages/run.py report ${item.task}
    deps:
      - data/${item.task}/splits
      - data/${item.task}/latents
      - data/${item.task}/attacks
      - plugins
      - reports/${item.task}/findings.json
      - reports/${item.task}/heads.csv
      - reports/${item.task}/comparisons.csv
      - reports/${item.task}/curves.csv
      - reports/${item.task}/measures.json
      - reports/${item.task}/checks.json
      - reports/${item.task}/verdict.json
      - reports/${item.task}/metrics.json
      - reports/${item.task}/plots/training.csv
      - stages/run.py
      - src/svib/attacks/text/words.py
      - src/svib/core/formats.py
      - src/svib/core/records.py
      - src/svib/core/section.py
      - src/svib/core/text.py
      - src/svib/data/decoding.py
      - src/svib/data/depth.py
      - src/svib/data/examples.py
      - src/svib/data/image_files.py
      - src/svib/data/locations.py
      - src/svib/data/pairs.py
      - src/svib/evaluation/measures.py
      - src/svib/evaluation/outcomes.py
      - src/svib/evaluation/selection.py
      - src/svib/evaluation/sentences.py
      - src/svib/evaluation/significance.py
      - src/svib/evaluation/verdict.py
      - src/svib/objectives/__init__.py
      - src/svib/objectives/base.py
      - src/svib/objectives/confidence_penalty.py
      - src/svib/objectives/index.py
      - src/svib/objectives/label_smoothing.py
      - src/svib/objectives/looks.py
      - src/svib/objectives/mle.py
      - src/svib/objectives/svceb.py
      - src/svib/objectives/svib.py
      - src/svib/objectives/vceb.py
      - src/svib/objectives/vib.py
      - src/svib/pipeline/stages/report.py
      - src/svib/report
    outs:
      - reports/${item.task}/summary.md: {cache: false}
      - reports/${item.task}/tables: {cache: false}
      - reports/${item.task}/index.html
      - reports/${item.task}/examples
      - reports/${item.task}/figures/accuracy.pdf
      - reports/${item.task}/figures/curves.pdf
      - reports/${item.task}/figures/findings.pdf
      - reports/${item.task}/figures/frontier.pdf
      - reports/${item.task}/figures/information.pdf
      - reports/${item.task}/figures/latents.pdf
      - reports/${item.task}/figures/sweep.pdf
      - reports/${item.task}/figures/training.pdf
    plots:
      - reports/${item.task}/figures/accuracy.png: {cache: false}
      - reports/${item.task}/figures/curves.png: {cache: false}
      - reports/${item.task}/figures/findings.png: {cache: false}
      - reports/${item.task}/figures/frontier.png: {cache: false}
      - reports/${item.task}/figures/information.png: {cache: false}
      - reports/${item.task}/figures/latents.png: {cache: false}
      - reports/${item.task}/figures/sweep.png: {cache: false}
      - reports/${item.task}/figures/training.png: {cache: false}
      - reports/${item.task}/plots/accuracy.csv: {cache: false, template: bar_horizontal, x: accuracy, y: setting, title: '${item.task}: clean test accuracy'}
      - reports/${item.task}/plots/robustness.csv: {cache: false, template: bar_horizontal, x: accuracy, y: setting, title: '${item.task}: test accuracy under the first attack'}
