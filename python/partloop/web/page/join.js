// The shared link: trades a name, or Prolific's parameters, for a link of one's own.
const query = new URLSearchParams(location.search);
const enter = (secret) => location.replace("../work/" + secret);

function askName(title, text) {
  showNotice(title, text);
  $("join").hidden = false;
  $("name").select();
  $("name").focus();
}

async function join(arrival) {
  const reply = await post(arrival).catch(() => null);
  if (!reply) {
    showNotice("Paused", "The server cannot be reached. This page will go on when it is back.");
    setTimeout(() => join(arrival), 2000);
  } else if (reply.taken) {
    $("join").hidden = true;
    showNotice(
      `Are you the ${reply.taken} who was here before?`, "If so, you can carry on where you left off.",
      { label: `Carry on as ${reply.taken}`, run: () => join({ ...arrival, returning: true }) },
      { label: "No, choose another name", run: () => askName("Choose another name", "Add your surname, for example.") },
    );
    $("notice-action").focus();
  } else if (reply.error) showNotice("That did not work", reply.error);
  else {
    if (arrival.name) memory.set(location.pathname, reply.secret);
    enter(reply.secret);
  }
}

$("join").onsubmit = (event) => {
  event.preventDefault();
  join({ name: $("name").value });
};
if (query.get("PROLIFIC_PID")) join({ participant: query.get("PROLIFIC_PID") });
else if (memory.get(location.pathname)) enter(memory.get(location.pathname));
else askName("Help to label some photos", "You will draw a box around the things that we name. Stop whenever you like.");
