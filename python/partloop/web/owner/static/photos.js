// The filters above the grid.
const grid = new Grid($("grid"));
const NO_PHOTOS = {
  doubt: "No label is in doubt.",
  disputed: "The detector disagrees with none of these labels. It judges those that the last round trained on.",
  faults: "No likely fault was found. The labels are checked after each round.",
  skipped: "No photo was skipped.",
};

parts.photos = {
  version: null,
  asked: 0,

  enter() {
    if (viewer.isOpen) viewer.resume();
    else $("grid").focus();
  },

  update() {
    const { category, worker } = $("filters").elements;
    this.offer(category, "Any category", state.project.categories, (name) => name);
    this.offer(worker, "Anyone", state.summary?.workers ?? [], personName);
    // The list stays as it is under an open photo, so that Next and Previous keep their meaning.
    if (this.version !== state.versions.photos && !viewer.isOpen) this.list(false);
  },

  offer(select, any, names, titleOf) {
    const { value } = select;
    if (select.offered === names.join("\n")) return;
    select.offered = names.join("\n");
    select.replaceChildren(new Option(any, ""), ...names.map((name) => new Option(titleOf(name), name, false, name === value)));
  },

  async list(fromTop) {
    const filters = Object.fromEntries(new FormData($("filters")));
    const asked = ++this.asked;
    this.version = state.versions.photos;
    this.fromTop ||= fromTop;
    const reply = await call("photos", filters).catch(() => { this.version = null; });
    if (!reply || asked !== this.asked) return;
    const { numbers, total } = reply;
    grid.show(numbers, this.fromTop);
    this.fromTop = false;
    setText("photo-count", (numbers.length < total ? `${whole(numbers.length)} of ` : "") + counted(total, "photo"));
    $("no-photos").hidden = numbers.length > 0;
    const isNarrowed = filters.category || filters.worker || filters.name;
    setText("no-photos", !state.summary ? "Reading the project…" : !total ? "There are no photos yet. The first round finds some." : (!isNarrowed && NO_PHOTOS[filters.show]) || "No photo passes these filters.");
  },

  showWorkOf(worker) {
    goTo("photos");
    if (viewer.isOpen && !viewer.close()) return;
    $("filters").reset();
    $("filters").elements.worker.value = worker;
    this.list(true);
  },

  handleKey: (event) => (viewer.isOpen ? viewer.handleKey(event) : grid.handleKey(event)),
};

$("filters").oninput = () => parts.photos.list(true);
$("filters").onsubmit = (event) => {
  event.preventDefault();
  $("grid").focus();
};
