// The numbers that shape detection on a backbone's grid. The ONNX export (python/partloop/export) rebuilds
// that detection as a graph, and reads them through bindings/export.cpp.
#pragma once

namespace partloop {

/// The searched grid's last channel. It tells a filter which of its cells lie inside the photo.
constexpr float kGridConstant = 0.3f;

/// Each side that a window can have is this many times shorter than the last.
constexpr float kLengthRatio = 1.19f;
/// Windows of one size lie at steps of a share of their side, but no closer than `kFinestStep` patches.
constexpr float kStepsPerLength = 7, kFinestStep = 0.5f;
/// With parts, a window is scored in full if the merged filter comes this close to the threshold.
constexpr float kPartsMargin = 0.5f;

/// Windows that overlap more than this would get nearly the same box, so only the better one is refined.
constexpr float kCandidateIou = 0.6f;
/// Windows that score lower are almost never objects, and keep their boxes and this spread.
constexpr float kLowestRefined = -0.9f, kUnrefinedSpread = 0.1f;
constexpr float kSpreadPenalty = 3;

/// Of two refined boxes that overlap more than this, the weaker is dropped.
constexpr float kDuplicateIou = 0.7f;
/// Otherwise it keeps a share of its score above `kDecayFloor`. See `share_left` in matrix_nms.cpp.
constexpr float kDecayFloor = -1.2f, kCoverWeight = 0.3f, kLeastShare = 0.05f;

/// A view finds objects that are up to this many times larger or smaller than those of training.
constexpr float kScaleTolerance = 1.4f;
/// A level has at most this many patches for each pixel. Only a model of tiny photos comes near it.
constexpr float kMaxPatchesPerPixel = 1.f / 16;
/// The share of two tiles' overlap that each leaves out of its core.
constexpr float kCoreMargin = 0.45f;
/// A box removes a weaker one of another view if it covers more than this share of it.
constexpr float kMaxCoverAcrossViews = 0.7f;

}  // namespace partloop
