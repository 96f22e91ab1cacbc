// A scrolling grid that builds only the cells near the screen, and fetches only their pictures.
const CELL = { narrowest: 210, narrowestOnPhone: 150, gap: 12, caption: 30 };
const SPARE_ROWS = 2;
const MOST_LOADING = 3;  // A browser opens six connections. The rest stay free for the owner's actions.
const MOST_TILES = 500;

const pictureUrl = (photo) => `pictures/${photo.number}/${photo.file}`;
const boxesOver = (boxes, size) => boxes.map((box) => captioned(boxElement(box.at, size), box.category, colourOf(box.category)));

class Grid {
  numbers = [];
  cursor = 0;
  cells = new Map();  // By the photo's number.
  loading = 0;
  isFetching = false;
  epoch = 0;  // A cell that was filled in an earlier one is out of date.
  onOpen = () => {};

  constructor(element) {
    Object.assign(this, { element, content: make("div") });
    element.append(this.content);
    element.addEventListener("scroll", () => { if (`${this.range()}` !== this.drawn) this.draw(); }, { passive: true });
    new ResizeObserver(() => this.layOut()).observe(element);
  }

  show(numbers, fromTop) {
    const current = this.numbers[this.cursor];
    this.numbers = numbers;
    this.cursor = fromTop ? 0 : Math.max(0, numbers.includes(current) ? numbers.indexOf(current) : Math.min(this.cursor, numbers.length - 1));
    this.epoch++;
    if (fromTop) this.element.scrollTop = 0;
    this.layOut();
  }

  layOut() {
    const room = this.element.clientWidth - CELL.gap;
    if (room <= 0) return;
    this.columns = Math.max(1, Math.floor(room / ((room < 600 ? CELL.narrowestOnPhone : CELL.narrowest) + CELL.gap)));
    this.across = room / this.columns;
    this.down = Math.round((this.across - CELL.gap) * 0.75) + CELL.caption + CELL.gap;
    this.content.style.height = `${Math.ceil(this.numbers.length / this.columns) * this.down + CELL.gap}px`;
    this.content.style.setProperty("--width", `${this.across - CELL.gap}px`);
    this.content.style.setProperty("--height", `${this.down - CELL.gap}px`);
    this.draw();
  }

  range() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / this.down) - SPARE_ROWS) * this.columns;
    return [first, (Math.ceil((scrollTop + clientHeight) / this.down) + SPARE_ROWS) * this.columns];
  }

  draw() {
    if (!this.columns) return;
    const [first, end] = this.range();
    this.drawn = `${[first, end]}`;
    const before = this.cells;
    this.cells = new Map(this.numbers.slice(first, end).map((number, offset) => {
      const cell = before.get(number) ?? this.newCell(number);
      const index = first + offset;
      before.delete(number);
      cell.style.translate = `${CELL.gap + (index % this.columns) * this.across}px ${CELL.gap + Math.floor(index / this.columns) * this.down}px`;
      Object.assign(cell, { index, ariaSelected: index === this.cursor, ariaPosInSet: index + 1, ariaSetSize: this.numbers.length });
      return [number, cell];
    }));
    before.forEach((cell) => cell.remove());
    this.element.setAttribute("aria-activedescendant", `photo-${this.numbers[this.cursor]}`);
    this.fetchTiles();
  }

  newCell(number) {
    const cell = make("div", { id: `photo-${number}`, className: "cell", role: "option", onclick: () => this.onOpen(cell.index) });
    this.content.append(cell);
    return cell;
  }

  async fetchTiles() {
    const { epoch } = this;
    const numbers = [...this.cells].filter(([, cell]) => cell.epoch !== epoch).map(([number]) => number).slice(0, MOST_TILES);
    if (this.isFetching || !numbers.length) return;
    this.isFetching = true;
    const reply = await call("tiles", { numbers }).catch(() => new Promise((done) => { setTimeout(done, 1000); }));
    this.isFetching = false;
    for (const tile of reply?.tiles ?? []) if (this.cells.has(tile.number)) this.fillCell(this.cells.get(tile.number), tile, epoch);
    this.loadPictures();
    this.fetchTiles();
  }

  fillCell(cell, tile, epoch) {
    const text = JSON.stringify(tile);
    cell.epoch = epoch;
    if (cell.text === text) return;
    cell.image ??= make("img", { alt: "", decoding: "async" });
    const picture = make("figure", {}, cell.image, ...boxesOver(tile.boxes, tile.size));
    picture.style.setProperty("--aspect", tile.size[0] / tile.size[1]);
    const [note, tone] = tile.faults ? ["likely fault", "warn"] : tile.skipped_by.length ? ["skipped", "warn"] : !tile.checked.length ? ["not labelled", ""]
      : tile.by_model ? ["model-labelled", ""] : tile.doubt > 0.3 ? ["in doubt", "warn"] : [tile.boxes.length ? counted(tile.boxes.length, "box") : "no object", "good"];
    cell.replaceChildren(make("div", {}, picture), make("p", {}, make("span", { title: tile.name }, tile.name), make("small", { className: `tag ${tone}` }, note)));
    Object.assign(cell, { text, url: pictureUrl(tile) });
  }

  // Those on the screen come before the spare rows above it.
  loadPictures() {
    const firstSeen = Math.floor(this.element.scrollTop / this.down) * this.columns;
    const waiting = [...this.cells.values()].filter((cell) => cell.image && !cell.image.src);
    waiting.sort((a, b) => (a.index < firstSeen) - (b.index < firstSeen));
    for (const { image, url } of waiting.slice(0, MOST_LOADING - this.loading)) {
      this.loading++;
      image.onload = image.onerror = () => {
        if (!image.naturalWidth) image.alt = "This photo cannot be shown";
        this.loading--;
        this.loadPictures();
      };
      image.src = `${url}?tile`;
    }
  }

  moveTo(index) {
    this.cursor = clamp(index, 0, Math.max(0, this.numbers.length - 1));
    const top = Math.floor(this.cursor / this.columns) * this.down;
    this.element.scrollTop = clamp(this.element.scrollTop, top + this.down + CELL.gap - this.element.clientHeight, top);
    this.draw();
  }

  handleKey({ key }) {
    const { columns, cursor } = this;
    const page = columns * Math.max(1, Math.floor(this.element.clientHeight / this.down));
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[key];
    if (step) this.moveTo(cursor + step);
    else if (key === "Enter" && this.numbers.length) this.onOpen(cursor);
    else return false;
    return true;
  }
}
