// A sheet of tiles: tap the photos that show a category, or those whose boxes are wrong.
const tileView = {
  urls: (task) => task.tiles.map((tile) => `${DATA.photos}${tile.photo}?tile`),
  tiles: () => [...$("tiles").children],
  tapped() { return this.tiles().flatMap((tile, i) => (tile.ariaPressed === "true" ? [i] : [])); },

  heading: ({ kind, categories: names }) => [kind === "screen" ? "Tap the photos that show " : "Tap the wrong ones for ", new Intl.ListFormat("en").format(names)],

  show(task, images, draft, all) {
    const tapped = draft ?? task.earlier?.tapped ?? [];
    $("categories").hidden = true;
    $("tiles").className = task.kind;
    $("tiles").replaceChildren(...task.tiles.map(({ size, boxes }, i) => {
      const figure = make("figure", {}, images[i], ...boxes.map(({ at, category }) => {
        const box = boxElement(at, size);
        return task.categories.length > 1 ? captioned(box, category, categoryColour(all.indexOf(category))) : box;
      }));
      figure.style.setProperty("--aspect", size[0] / size[1]);
      const tile = make("button", { className: "tile", ariaLabel: `Photo ${i + 1}`, ariaPressed: tapped.includes(i) }, figure);
      tile.onclick = () => {
        tile.ariaPressed = tile.ariaPressed !== "true";
        view.saveDraft(this.tapped());
      };
      return tile;
    }));
    $("tiles").scrollTop = 0;
    view.showGuide(...task.categories);
    this.hasSeenAll = false;
  },

  // On a small screen the last tiles start out of sight, and must not be answered unseen.
  hasUnseen() {
    const { scrollTop, clientHeight, scrollHeight } = $("tiles");
    this.hasSeenAll ||= scrollTop + clientHeight >= scrollHeight - 40;
    return !this.hasSeenAll;
  },

  update() {},

  refresh(task, images) {
    const count = this.tapped().length;
    const screening = task.kind === "screen";
    const loading = images.some((image) => !image.complete) || !images.some((image) => image.naturalWidth);
    $("none").disabled = true;
    $("submit").disabled = loading;
    $("submit-text").textContent = this.hasUnseen() ? "More photos" : screening ? (count ? `Submit ${count}` : "None shows it") : count ? `Submit ${count} as wrong` : "All are right";
    if (loading) return "Loading the photos…";
    return screening ? "Tap each photo that shows it, however small." : "Wrong means that a box is misplaced, misnamed, extra or missing.";
  },

  // Null if it has only scrolled on.
  answer(images) {
    if (this.hasUnseen()) {
      $("tiles").scrollBy(0, 0.85 * $("tiles").clientHeight);
      return null;
    }
    return { boxes: [], tapped: this.tapped(), unseen: images.flatMap((image, i) => (image.naturalWidth ? [] : [i])) };
  },

  // The arrows move between tiles, and Space taps one.
  handleKey(event) {
    const direction = ARROWS[event.key.toLowerCase()];
    if (!direction) return false;
    const tiles = this.tiles();
    const columns = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
    const from = tiles.indexOf(document.activeElement);
    tiles[from < 0 ? 0 : clamp(from + direction[0] + columns * direction[1], 0, tiles.length - 1)].focus();
    return true;
  },
};

$("tiles").onscroll = () => view.refresh();
