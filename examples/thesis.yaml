# Ruber (2022), Table 15: the training for relevance tests, in today's Ultralytics.
# docs/recipes.md lists the rows that it has no setting for.
epochs: 85
batch: 16
lrf: 0.5892
imgsz: 1280
cache: ram
pretrained: false

optimizer: SGD # `auto` would pass over lr0 and momentum
lr0: 0.01
momentum: 0.937
weight_decay: 0.0005
warmup_epochs: 3.0
warmup_momentum: 0.8
warmup_bias_lr: 0.1

hsv_h: 0.015
hsv_s: 0.7
hsv_v: 0.4
degrees: 0.0
translate: 0.1
scale: 0.5
shear: 0.0
perspective: 0.0
flipud: 0.0
fliplr: 0.5
mosaic: 1.0
close_mosaic: 0 # the table has no epochs without mosaic
mixup: 0.0
copy_paste: 0.0
