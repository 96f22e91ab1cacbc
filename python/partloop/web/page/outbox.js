// Submissions wait here, in the browser's storage, until the server has them on disk.
// Each has a key of its own, so that two tabs never overwrite each other's.
const outbox = {
  prefix: `outbox${location.pathname}/`,
  entries: [],  // {key, submission, task}, oldest first.
  added: 0,

  load() {
    this.entries = memory.keys(this.prefix).sort().map((key) => ({ key, ...memory.get(key) }));
    // Version 1 of the page kept one list.
    for (const { ticket, ...rest } of memory.get(location.pathname) ?? []) this.add({ task: ticket, ...rest });
    memory.set(location.pathname, null);
  },

  add(submission, task) {
    this.entries.filter((entry) => entry.refused && entry.submission.task === submission.task).forEach((entry) => this.remove(entry));
    const key = this.prefix + [Date.now(), String(this.added++).padStart(6, "0"), Math.random().toString(36).slice(2)].join("-");
    this.entries.push({ key, submission, task, isSafe: memory.set(key, { submission, task }) });
  },

  remove(entry) {
    this.entries.splice(this.entries.indexOf(entry), 1);
    memory.set(entry.key, null);
  },

  // A refused one is kept until the person answers its task again, and is tried again after a reload.
  waiting() { return this.entries.filter((entry) => !entry.refused); },
};

addEventListener("beforeunload", (event) => {
  if (outbox.entries.some((entry) => entry.isSafe === false)) event.preventDefault();
});
outbox.load();
