// One HIT: its tasks are in the page, and its verdicts go to MTurk together at the end.
const query = new URLSearchParams(location.search);
const assignment = query.get("assignmentId");
const previewing = !assignment || assignment === "ASSIGNMENT_ID_NOT_AVAILABLE";
const tasks = DATA.tasks.map((task) => ({ ...task, ticket: `${assignment}/${task.ticket}` }));
const verdicts = memory.get(assignment) ?? [];

function display(earlier) {
  const task = tasks[verdicts.length];
  if (!task) return showNotice("That was the last photo", "Thank you.", { label: "Submit the HIT", run: submit });
  sheet.show(task, DATA.briefs[task.category], earlier);
  tasks.slice(verdicts.length, verdicts.length + 3).forEach((next) => sheet.preload(next));
  sheet.showProgress({ done: verdicts.length, total: tasks.length });
  $("back").disabled = !verdicts.length;
}

function submit() {
  const action = (query.get("turkSubmitTo") ?? DATA.site) + "/mturk/externalSubmit";
  const form = Object.assign(document.createElement("form"), { method: "POST", action, hidden: true });
  for (const [name, value] of Object.entries({ assignmentId: assignment, verdicts: JSON.stringify(verdicts) })) {
    form.append(Object.assign(document.createElement("input"), { name, value }));
  }
  document.body.append(form);
  form.submit();
}

sheet.onVerdict = (verdict) => {
  if (previewing) showAlert("This is a preview. Accept the HIT to start.");
  else verdicts.push({ ...verdict, ticket: DATA.tasks[verdicts.length].ticket });
  memory.set(assignment, verdicts);
  display();
};
sheet.onBack = () => {
  const earlier = verdicts.pop();
  memory.set(assignment, verdicts);
  display(earlier);
};

$("back").hidden = false;
display();
