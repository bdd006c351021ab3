"""The methods that the papers compare STGRN with. docs/comparisons.md has the results.

They follow the two papers' short descriptions, not their own authors' code. The papers leave these
details open:

- The plain GRU query is the last states of both directions, through a linear layer.
- GCN and GAT use the explicit edges made symmetric, with self-loops and one head.
- TALL's windows are STGRN's clips, with a window of context on each side. Those with a tIoU of 0.5
  or more are positives, and the video's others are negatives.
- There are as many tubes as regions, linked by repeated Viterbi on objectness, IoU and cosine.
  Each has 8 segments.
- Supervised GroundeR learns from the frames that have a region with an IoU over 0.5.
- STPR and WSSTG use a margin of 0.2, against the clip's tubes of under half the best tube's IoU.
- DVSA and Zhou et al. take the batch's other videos as negatives, and train on a smooth maximum.
- Without boxes, GroundeR's decoder sees the attended tube alone. The supplement gives it the
  sentence too, which would let it ignore the video.
- The supplement's sizes are twice the width out, and 32 centres of half the width. Its 30
  proposals a frame are used throughout, unless regions are imported.
- The checkpoint is the best by validation, or the last where there are no boxes.

I3D's weights are not included. `--i3d FOLDER` adds features that you have computed to the regions
of the supplement's methods. It holds `bay/01.npz` for `bay/01.mp4`, with `times_s` (N), and `rgb`
and `flow` (N, K, D) in the order of each frame's regions.
"""
