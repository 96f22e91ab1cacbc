// One HIT: its tasks are in the page, and its submissions go to MTurk together at the end.
const query = new URLSearchParams(location.search);
const assignment = query.get("assignmentId");
const previewing = !assignment || assignment === "ASSIGNMENT_ID_NOT_AVAILABLE";
const tasks = DATA.tasks.map((task) => ({ ...task, id: `${assignment}/${task.id}` }));
const done = memory.get(assignment) ?? [];  // {submission, task}

function display(task = tasks[done.length]) {
  if (!task) return showNotice("That was the last photo", "Thank you.", { label: "Submit the HIT", run: submit }, { label: "Back", run: view.onBack });
  view.show(task);
  tasks.slice(done.length, done.length + 3).forEach((next) => view.preload(next));
  view.showProgress({ done: done.length, total: tasks.length });
  $("back").disabled = !done.length;
}

function submit() {
  const action = (query.get("turkSubmitTo") ?? DATA.site) + "/mturk/externalSubmit";
  const fields = { assignmentId: assignment, verdicts: JSON.stringify(done.map((entry) => entry.submission)) };
  const form = make("form", { method: "POST", action, hidden: true }, ...Object.entries(fields).map(([name, value]) => make("input", { name, value })));
  document.body.append(form);
  form.submit();
}

view.instructions = DATA.instructions;
view.onSubmit = (submission, task) => {
  if (previewing) showAlert("This is a preview. Accept the HIT to start.");
  else done.push({ submission: { ...submission, task: DATA.tasks[done.length].id }, task });
  memory.set(assignment, done);
  display();
};
view.onBack = () => {
  const earlier = done.pop();
  memory.set(assignment, done);
  display(earlier?.task);
};
display();
