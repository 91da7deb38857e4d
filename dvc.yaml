# Each stage lists the code that can change its result; tests/test_dependencies.py holds it to that.
stages:
  check:
    matrix: {task: "${run}"}
    cmd: python stages/check.py ${item.task}
    # The stage turns this on when a task reads files that DVC cannot watch. Leave it on then.
    always_changed: false
    deps:
      - params.yaml
      - plugins
      - stages/check.py
      - src/svib/config
      - src/svib/plugins.py
      - src/svib/steps/check.py
      - src/svib/watching.py
    outs:
      - data/${item.task}/inputs: {persist: true}

  prepare:
    matrix: {task: "${run}"}
    cmd: python stages/prepare.py ${item.task}
    params:
      - tasks.${item.task}.data
    deps:
      - data/${item.task}/inputs/prepare.json
      - stages/prepare.py
      - src/svib/config/data.py
      - src/svib/data
      - src/svib/formats.py
      - src/svib/steps/prepare.py
    outs:
      - data/${item.task}/splits

  finetune:
    matrix: {task: "${run}"}
    cmd: python stages/finetune.py ${item.task}
    params:
      - tasks.${item.task}.backbone
    deps:
      - data/${item.task}/inputs/finetune.json
      - data/${item.task}/splits
      - stages/finetune.py
      - src/svib/arrays.py
      - src/svib/backbones
      - src/svib/bound.py
      - src/svib/config/backbone.py
      - src/svib/data/depth.py
      - src/svib/data/examples.py
      - src/svib/data/pairs.py
      - src/svib/data/photos.py
      - src/svib/data/pictures.py
      - src/svib/data/places.py
      - src/svib/devices.py
      - src/svib/formats.py
      - src/svib/heads/stored.py
      - src/svib/invariance.py
      - src/svib/onednn.py
      - src/svib/precision.py
      - src/svib/steps/finetune.py
      - src/svib/steps/identity.py
      - src/svib/tuning
    outs:
      - data/${item.task}/backbone
      - data/${item.task}/work/finetune

  extract:
    matrix: {task: "${run}"}
    cmd: python stages/extract.py ${item.task}
    deps:
      - data/${item.task}/inputs/extract.json
      - data/${item.task}/splits
      - data/${item.task}/backbone
      - stages/extract.py
      - src/svib/arrays.py
      - src/svib/backbones
      - src/svib/bound.py
      - src/svib/config/backbone.py
      - src/svib/data/depth.py
      - src/svib/data/examples.py
      - src/svib/data/pairs.py
      - src/svib/data/photos.py
      - src/svib/data/pictures.py
      - src/svib/data/places.py
      - src/svib/devices.py
      - src/svib/features.py
      - src/svib/formats.py
      - src/svib/heads/stored.py
      - src/svib/invariance.py
      - src/svib/onednn.py
      - src/svib/precision.py
      - src/svib/steps/extract.py
      - src/svib/steps/identity.py
      - src/svib/steps/retention.py
    outs:
      - data/${item.task}/features
      - data/${item.task}/retention
      - data/${item.task}/work/extract

  train:
    matrix: {task: "${run}"}
    cmd: python stages/train.py ${item.task}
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
      - stages/train.py
      - src/svib/arrays.py
      - src/svib/config/grid.py
      - src/svib/config/heads.py
      - src/svib/data/depth.py
      - src/svib/data/examples.py
      - src/svib/data/pairs.py
      - src/svib/data/photos.py
      - src/svib/data/pictures.py
      - src/svib/data/places.py
      - src/svib/devices.py
      - src/svib/features.py
      - src/svib/formats.py
      - src/svib/heads
      - src/svib/invariance.py
      - src/svib/onednn.py
      - src/svib/precision.py
      - src/svib/records.py
      - src/svib/steps/exhibits.py
      - src/svib/steps/predict.py
      - src/svib/steps/train.py
    outs:
      - data/${item.task}/heads
      - data/${item.task}/predictions.parquet
      - data/${item.task}/training.parquet
      - data/${item.task}/latents
      - data/${item.task}/work/train

  attack:
    matrix: {task: "${run}"}
    cmd: python stages/attack.py ${item.task}
    params:
      - tasks.${item.task}.attacks
      - tasks.${item.task}.select
    deps:
      - data/${item.task}/inputs/attack.json
      - data/${item.task}/splits
      - data/${item.task}/backbone
      - data/${item.task}/heads
      - data/${item.task}/predictions.parquet
      - plugins
      - stages/attack.py
      - src/svib/analysis/measures.py
      - src/svib/analysis/outcomes.py
      - src/svib/analysis/selection.py
      - src/svib/arrays.py
      - src/svib/attacks
      - src/svib/backbones
      - src/svib/classifier.py
      - src/svib/config/attack_list.py
      - src/svib/config/attacks.py
      - src/svib/config/backbone.py
      - src/svib/data/depth.py
      - src/svib/data/examples.py
      - src/svib/data/pairs.py
      - src/svib/data/photos.py
      - src/svib/data/pictures.py
      - src/svib/data/places.py
      - src/svib/devices.py
      - src/svib/formats.py
      - src/svib/heads/bank.py
      - src/svib/heads/index.py
      - src/svib/heads/objectives.py
      - src/svib/heads/products.py
      - src/svib/heads/sampling.py
      - src/svib/heads/stored.py
      - src/svib/heads/streams.py
      - src/svib/invariance.py
      - src/svib/onednn.py
      - src/svib/precision.py
      - src/svib/records.py
      - src/svib/steps/attack.py
      - src/svib/steps/attack_units.py
      - src/svib/steps/identity.py
      - src/svib/steps/requests.py
    outs:
      - data/${item.task}/attacks
      - data/${item.task}/work/attack

  compare:
    matrix: {task: "${run}"}
    cmd: python stages/compare.py ${item.task}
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
      - stages/compare.py
      - src/svib/analysis
      - src/svib/config/attack_list.py
      - src/svib/config/attacks.py
      - src/svib/formats.py
      - src/svib/heads/index.py
      - src/svib/heads/objectives.py
      - src/svib/records.py
    outs:
      - reports/${item.task}/heads.csv: {cache: false}
      - reports/${item.task}/comparisons.csv: {cache: false}
      - reports/${item.task}/curves.csv: {cache: false}
      - reports/${item.task}/checks.json: {cache: false}
      - reports/${item.task}/verdict.json: {cache: false}
    metrics:
      - reports/${item.task}/metrics.json: {cache: false}
    plots:
      - reports/${item.task}/plots/training.csv:
          cache: false
          template: stages/training.vl.json
          x: epoch
          y: value
          title: "${item.task}: training of the selected settings"

  report:
    matrix: {task: "${run}"}
    cmd: python stages/report.py ${item.task}
    deps:
      - data/${item.task}/splits
      - data/${item.task}/latents
      - data/${item.task}/attacks
      - reports/${item.task}/heads.csv
      - reports/${item.task}/comparisons.csv
      - reports/${item.task}/plots/training.csv
      - reports/${item.task}/curves.csv
      - reports/${item.task}/metrics.json
      - reports/${item.task}/checks.json
      - reports/${item.task}/verdict.json
      - stages/report.py
      - src/svib/analysis/bootstrap.py
      - src/svib/analysis/measures.py
      - src/svib/analysis/outcomes.py
      - src/svib/analysis/revisions.py
      - src/svib/analysis/significance.py
      - src/svib/attacks/text/words.py
      - src/svib/data/depth.py
      - src/svib/data/examples.py
      - src/svib/data/pairs.py
      - src/svib/data/photos.py
      - src/svib/data/pictures.py
      - src/svib/data/places.py
      - src/svib/formats.py
      - src/svib/heads/index.py
      - src/svib/heads/objectives.py
      - src/svib/records.py
      - src/svib/report
    outs:
      - reports/${item.task}/summary.md: {cache: false}
      - reports/${item.task}/tables: {cache: false}
      # Not in git: the first two quote the data.
      - reports/${item.task}/index.html
      - reports/${item.task}/examples
      - reports/${item.task}/figures/accuracy.pdf
      - reports/${item.task}/figures/curves.pdf
      - reports/${item.task}/figures/frontier.pdf
      - reports/${item.task}/figures/information.pdf
      - reports/${item.task}/figures/latents.pdf
      - reports/${item.task}/figures/sweep.pdf
      - reports/${item.task}/figures/training.pdf
    plots:
      - reports/${item.task}/figures/accuracy.png: {cache: false}
      - reports/${item.task}/figures/curves.png: {cache: false}
      - reports/${item.task}/figures/frontier.png: {cache: false}
      - reports/${item.task}/figures/information.png: {cache: false}
      - reports/${item.task}/figures/latents.png: {cache: false}
      - reports/${item.task}/figures/sweep.png: {cache: false}
      - reports/${item.task}/figures/training.png: {cache: false}
      - reports/${item.task}/plots/accuracy.csv:
          cache: false
          template: bar_horizontal
          x: accuracy
          y: setting
          title: "${item.task}: clean test accuracy"
      - reports/${item.task}/plots/robustness.csv:
          cache: false
          template: bar_horizontal
          x: accuracy
          y: setting
          title: "${item.task}: test accuracy under the first attack"
