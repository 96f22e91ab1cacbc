// The row of categories above a photo that has several: chosen by a digit key, a tap or a search.
const DIGITS = 9;
const MOST_MATCHES = 12;

const categories = {
  all: [],  // The project's, in the order of their class ids.
  asked: [],
  listed: [],
  onPick: () => {},

  // With few categories each keeps its digit from photo to photo. With many, the task's own come first.
  show(asked, all, used) {
    this.asked = asked;
    this.all = [...new Set([...all, ...asked, ...used])];
    this.listed = this.all.length <= DIGITS ? this.all : [...new Set([...asked, ...used])];
    $("categories").hidden = this.all.length < 2;
    Object.assign($("search"), { hidden: this.all.length <= DIGITS, value: "" });
    this.draw();
  },

  colourOf(name) { return categoryColour(this.all.indexOf(name)); },

  // Names that start with the text come before those that only hold it.
  matches() {
    const text = $("search").value.trim().toLowerCase();
    if (!text) return null;
    const place = (name) => name.toLowerCase().indexOf(text);
    return this.all.filter((name) => place(name) >= 0).sort((a, b) => place(a) - place(b) || a.length - b.length).slice(0, MOST_MATCHES);
  },

  draw() {
    const found = this.matches();
    $("chips").replaceChildren(...(found ?? this.listed).map((name, i) => {
      const chip = make("button", { className: this.asked.includes(name) ? "chip" : "chip optional", value: name, onclick: () => this.pick(name) }, name);
      if (!found && i < DIGITS) chip.append(make("kbd", {}, i + 1));
      chip.style.setProperty("--box", this.colourOf(name));
      return chip;
    }));
    if (found?.length === 0) $("chips").append("No category has that name.");
    this.mark(this.marked);
  },

  mark(name) {
    this.marked = name;
    for (const chip of $("chips").children) chip.setAttribute("aria-pressed", chip.value === name);
  },

  pick(name) {
    if (name === undefined) return;
    if ($("search").value || !this.listed.includes(name)) {
      this.listed = [...new Set([...this.listed, name])];
      $("search").value = "";
      this.draw();
    }
    $("search").blur();
    this.onPick(name);
  },

  handleKey(event) {
    // On some keyboards the digits need Shift, so the key's place counts as well.
    const digit = (/^[1-9]$/.exec(event.key) ?? (event.shiftKey ? null : /(?<=^Digit)[1-9]/.exec(event.code)))?.[0];
    if ($("categories").hidden || event.ctrlKey || event.metaKey || event.altKey) return false;
    if (digit) this.pick(this.listed[digit - 1]);
    else if (event.key === "/" && !$("search").hidden) $("search").focus();
    else return false;
    return true;
  },
};

$("search").oninput = () => categories.draw();
$("search").onkeydown = (event) => {
  event.stopPropagation();
  if (event.key === "Enter" && !event.isComposing) categories.pick(categories.matches()?.[0] ?? ($("search").value ? undefined : categories.marked));
  if (event.key === "Escape") categories.pick(categories.marked);
};
