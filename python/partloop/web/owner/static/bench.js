// The task page's box editor and its row of categories, as Photos and Try use them.
class Bench extends BoxEditor {
  colourOf = colourOf;
  told = [];  // The categories that were looked for before this edit.

  onChoose = () => {
    this.category = this.boxes[this.chosen]?.category ?? this.category;
    categories.mark(this.category);
  };

  // Resolves once the picture can be shown, so that boxes never lie over the wrong one.
  static async picture(src) {
    const image = make("img", { src, alt: "The photo" });
    await image.decode().catch(() => { image.alt = "This photo cannot be shown"; });
    return image;
  }

  open(image, size, boxes, told) {
    const all = state.project.categories;
    Object.assign(this, { told, enabled: image.naturalWidth > 0, category: all.includes(this.category) ? this.category : all[0] });
    this.show(image, size, boxes);
    this.takeCategories();
  }

  // The page has one row of categories, which goes to the editor in view.
  takeCategories() {
    this.stage.before($("categories"));
    categories.onPick = (name) => {
      this.setCategory(name);
      this.onChoose();
      this.stage.closest(".bench").focus();
    };
    categories.show([...new Set([this.category, ...this.checked()])], state.project.categories, []);
    this.onChoose();
  }

  // Those of which a saved label says that every object has a box.
  checked() {
    const { categories: all, few_categories: areFew } = state.project;
    return all.filter((name) => areFew || this.told.includes(name) || this.boxes.some((box) => box.category === name));
  }

  inside(boxes) { return boxes.map((box) => ({ ...box, at: this.shifted(box.at, [], [0, 0]) })); }

  promise() {
    const names = this.checked();
    if (!names.length) return "Draw a box, then choose its category.";
    const listed = names.length > 4 ? `object of ${names.length} categories` : new Intl.ListFormat("en").format(names);
    return `Saving says that every ${listed} in this photo has a box.`;
  }

  edit(revision) {
    return {
      revision,
      checked: this.checked(),
      loaded: [this.image.naturalWidth, this.image.naturalHeight],
      boxes: this.boxes.map((box) => box.at),
      categories: this.boxes.map((box) => box.category),
    };
  }

  draw(boxes = this.boxes) {
    super.draw(boxes);
    boxes.forEach((box, i) => { if (box.suggested) this.layer.children[i].querySelector(".caption").append(` ${percent(box.probability)}`); });
  }

  handleKey(event) { return (!this.drag && categories.handleKey(event)) || super.handleKey(event); }
}
