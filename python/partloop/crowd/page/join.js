// The shared link: trades a name, or Prolific's parameters, for a link of one's own.
const query = new URLSearchParams(location.search);
const enter = (secret) => location.replace("../work/" + secret);

async function join(arrival) {
  const reply = await post(arrival).catch(() => ({ error: "The server cannot be reached. Please try again." }));
  if (reply.error) {
    showNotice("That did not work", reply.error);
    return;
  }
  if (arrival.name) memory.set(location.pathname, reply.secret);
  enter(reply.secret);
}

if (query.get("PROLIFIC_PID")) {
  join({ participant: query.get("PROLIFIC_PID"), session: query.get("SESSION_ID") ?? "" });
} else if (memory.get(location.pathname)) {
  enter(memory.get(location.pathname));
} else {
  showNotice("Help to label some photos", "You will draw a box around the things that we name. Stop whenever you like.");
  $("join").hidden = false;
  $("name").focus();
  $("join").onsubmit = (event) => {
    event.preventDefault();
    join({ name: $("name").value });
  };
}
