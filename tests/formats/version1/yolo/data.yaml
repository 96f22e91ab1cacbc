# `val` is the training photos again; point it at other photos before you trust a score.
train: images
val: images
nc: 3
names:
  0: rice
  1: soup
  2: egg
