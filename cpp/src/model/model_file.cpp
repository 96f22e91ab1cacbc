// The model file: "PARTLOOP", a version, a list of named sections, and a checksum of all that.
// Numbers are little-endian and four bytes long (digests: eight); a list or a text starts with its length.
// Version 1 has the contents of the sections "detector" and "context" in place of the list.
#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <type_traits>

#include "base/digest.hpp"
#include "partloop/model.hpp"
#include "partloop/runtime.hpp"

namespace partloop {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

constexpr std::string_view kMagic = "PARTLOOP";
constexpr std::uint32_t kVersion = 2;
constexpr std::streamoff kMaxFileBytes = std::streamoff{2} << 30;

template <class T>
constexpr bool kPlain = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, Prior>;

enum class Need : std::uint32_t {
  kOptional,  // A release that does not know the section skips it.
  kRequired,  // It changes what is detected, so such a release refuses the file.
};

struct Section {
  std::string name;
  Need need = Need::kRequired;
  std::string content;
};

// Each neck is stored once, and then each category's index into them.
template <class Archive>
void necks(Archive& io, const Model& model) {
  std::vector<std::int32_t> indices;
  std::vector<Neck> all;
  for (const auto& neck : distinct_necks(model, indices)) all.push_back(*neck);
  io(all, indices);
}

template <class Archive>
void necks(Archive& io, Model& model) {
  std::vector<std::int32_t> indices;
  std::vector<Neck> all;
  io(all, indices);
  std::vector<std::shared_ptr<const Neck>> shared;
  for (Neck& neck : all) shared.push_back(std::make_shared<const Neck>(std::move(neck)));
  for (std::size_t i = 0; i < std::min(indices.size(), model.categories.size()); ++i) {
    if (static_cast<std::size_t>(indices[i]) < shared.size())
      model.categories[i].grid.neck = shared[indices[i]];
  }
}

// Every section: its name, whether readers must know it, whether this model has it, and its content.
// A released section never changes. New fields, those of each category too, go in a new one.
template <class Visit, class AnyModel>
void sections(AnyModel& model, Visit section) {
  section("detector", Need::kRequired, true,
          [&](auto& io) { io(model.features, model.backbone, model.backbone_identity, model.categories); });
  section("context", Need::kRequired, !model.rescorings.empty(), [&](auto& io) { io(model.rescorings); });
  section("sizes", Need::kRequired, true, [&](auto& io) {
    for (auto& category : model.categories) {
      io(category.min_box_pixels, category.max_box_pixels);
      for (auto& component : category.components) io(component.max_size);
    }
  });
  section("necks", Need::kRequired, model.features != Features::kHog, [&](auto& io) { necks(io, model); });
  section("classes", Need::kOptional, !model.class_names.empty(), [&](auto& io) { io(model.class_names); });
  section("validation", Need::kOptional, true, [&](auto& io) {
    for (auto& category : model.categories) io(category.validation);
  });
}

// The one description of each type's layout, for writing (where `item` is const) and for reading.
template <class Archive, class Item>
void fields(Archive& io, Item& item) {
  using T = std::remove_const_t<Item>;
  if constexpr (std::is_same_v<T, Filter>) {
    io(item.rows, item.cols, item.channels, item.weights);
  } else if constexpr (std::is_same_v<T, Part>) {
    io(item.filter, item.anchor_x, item.anchor_y, item.deformation);
  } else if constexpr (std::is_same_v<T, Component>) {
    io(item.root, item.parts, item.bias, item.prior, item.regression);
  } else if constexpr (std::is_same_v<T, TrainingMemory::HardNegative>) {
    io(item.photo, item.window.component, item.window.level, item.window.x, item.window.y);
  } else if constexpr (std::is_same_v<T, Category>) {
    io(item.name, item.components, item.reach, item.smallest);
    io(item.pyramid.interval, item.pyramid.pad_x, item.pyramid.pad_y, item.pyramid.magnify,
       item.pyramid.ring);
    io(item.grid.patches, item.grid.projection, item.grid.min_aspect, item.grid.max_aspect);
    io(item.max_iou, item.max_cover, item.threshold, item.slope, item.offset);
    io(item.memory.photos, item.memory.hard_negatives, item.memory.boxes_at_cold_start);
  } else if constexpr (std::is_same_v<T, Reduction>) {
    io(item.projection, item.search_channels, item.search_gain, item.edge_channels);
  } else if constexpr (std::is_same_v<T, Neck>) {
    io(item.patches, item.min_photo_pixels, item.max_photo_pixels, item.reductions, item.boxes, item.photos);
    for (auto& head : item.heads) io(head.layers);
  } else if constexpr (std::is_same_v<T, Validation::Point>) {
    io(item.score, item.precision, item.recall, item.expected_precision);
  } else if constexpr (std::is_same_v<T, Validation>) {
    io(item.photos, item.boxes, item.ap, item.ap50, item.ap75, item.curve);
  } else if constexpr (std::is_same_v<T, context::Rescoring>) {
    io(item.first, item.count, item.width, item.own, item.other, item.geometry, item.output);
  } else {
    static_assert(std::is_same_v<T, Section>);
    io(item.name, item.need, item.content);
  }
}

template <class T, class = void>
constexpr bool kList = false;
template <class T>
constexpr bool kList<T, std::void_t<decltype(std::declval<T&>().resize(0))>> = true;

struct Writer {
  std::string bytes;

  template <class... Items>
  void operator()(const Items&... items) {
    (write(items), ...);
  }

  template <class T>
  void write(const T& item) {
    if constexpr (kPlain<T>) {
      bytes.append(reinterpret_cast<const char*>(&item), sizeof item);
    } else if constexpr (kList<T>) {
      write(static_cast<std::uint32_t>(item.size()));
      for (const auto& element : item) write(element);
    } else {
      fields(*this, item);
    }
  }
};

struct Reader {
  std::string_view bytes;

  template <class... Items>
  void operator()(Items&... items) {
    (read(items), ...);
  }

  void finish() const {
    if (!bytes.empty()) throw Error("the model file is damaged: it has bytes left over");
  }

  const char* take(std::size_t count) {
    if (count > bytes.size()) throw Error("the model file is damaged: it ends too soon");
    const char* start = bytes.data();
    bytes.remove_prefix(count);
    return start;
  }

  template <class T>
  void read(T& item) {
    if constexpr (kPlain<T>) {
      std::memcpy(&item, take(sizeof item), sizeof item);
    } else if constexpr (kList<T>) {
      // A list grows only as its bytes arrive, so a false length cannot exhaust memory.
      std::uint32_t count = 0;
      read(count);
      using Element = typename T::value_type;
      if constexpr (kPlain<Element>) {
        const char* data = take(count * sizeof(Element));
        item.resize(count);
        if (count > 0) std::memcpy(item.data(), data, count * sizeof(Element));
      } else {
        while (count-- > 0) read(item.emplace_back());
      }
    } else {
      fields(*this, item);
    }
  }
};

void require_magic(std::string_view bytes) {
  if (bytes.substr(0, kMagic.size()) != kMagic) throw Error("this is not a partloop model file");
}

Model from_sections(std::vector<Section> stored) {
  Model model;
  sections(model, [&](std::string_view name, Need, bool, auto content) {
    const auto found =
        std::find_if(stored.begin(), stored.end(), [&](const Section& one) { return one.name == name; });
    if (found == stored.end()) return;
    Reader reader{found->content};
    content(reader);
    reader.finish();
    stored.erase(found);
  });
  for (const Section& unknown : stored) {
    if (unknown.need != Need::kOptional) {
      throw Error("the model file has a section '" + unknown.name.substr(0, 40) +
                  "' that this release does not know; upgrade partloop");
    }
  }
  return model;
}

}  // namespace

std::string serialize(const Neck& neck) {
  Writer writer;
  writer(neck);
  return std::move(writer.bytes);
}

Neck deserialize_neck(std::string_view bytes) {
  Neck neck;
  Reader{bytes}(neck);
  return neck;
}

std::vector<std::shared_ptr<const Neck>> distinct_necks(const Model& model,
                                                        std::vector<std::int32_t>& indices) {
  // Categories from a cluster's workers, or from several files, hold equal copies.
  std::vector<std::shared_ptr<const Neck>> distinct;
  std::map<std::string, std::int32_t> by_content;
  std::map<const Neck*, std::int32_t> by_address{{nullptr, -1}};
  indices.clear();
  for (const Category& category : model.categories) {
    const auto [place, unseen] = by_address.try_emplace(category.grid.neck.get());
    if (unseen) {
      const auto [equal, is_new] = by_content.try_emplace(serialize(*place->first), distinct.size());
      if (is_new) distinct.push_back(category.grid.neck);
      place->second = equal->second;
    }
    indices.push_back(place->second);
  }
  return distinct;
}

std::string serialize(const Model& model) {
  validate(model);
  std::vector<Section> stored;
  sections(model, [&](const char* name, Need need, bool present, auto content) {
    if (!present) return;
    Writer writer;
    content(writer);
    stored.push_back({name, need, std::move(writer.bytes)});
  });
  Writer writer{std::string(kMagic)};
  writer(kVersion, stored);
  writer(digest(writer.bytes.data(), writer.bytes.size()));
  return std::move(writer.bytes);
}

Model deserialize(std::string_view bytes) {
  require_magic(bytes);
  Reader reader{bytes.substr(kMagic.size())};
  std::uint32_t version = 0;
  reader(version);
  if (version < 1 || version > kVersion) {
    throw Error("the model file has format version " + std::to_string(version) +
                ", and this release reads up to " + std::to_string(kVersion) + "; upgrade partloop");
  }
  Model model;
  std::vector<Section> stored;
  if (version == 1) {
    reader(model.features, model.backbone, model.backbone_identity, model.categories, model.rescorings);
  } else {
    reader(stored);
  }
  std::uint64_t checksum = 0;
  reader(checksum);
  reader.finish();
  if (checksum != digest(bytes.data(), bytes.size() - sizeof checksum)) {
    throw Error("the model file is damaged: its checksum does not match");
  }
  if (version > 1) model = from_sections(std::move(stored));
  validate(model);
  return model;
}

Model load(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("cannot open the model file " + path);
  try {
    std::string bytes(kMagic.size(), '\0');
    file.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    require_magic(bytes);
    const std::streamoff size = file.seekg(0, std::ios::end).tellg();
    if (size < 0 || size > kMaxFileBytes) throw Error("a model file must be a plain file of at most 2 GB");
    bytes.resize(size);
    file.seekg(0).read(bytes.data(), size);
    return deserialize(bytes);
  } catch (const Error& error) {
    throw Error(path + ": " + error.what());
  }
}

}  // namespace partloop
