// Links, who is working, and money.
const RECENT_SECONDS = 120;  // MTurk's workers have no page here, so a recent answer counts as being at work.
const WHEN = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

const copyLink = alerting(async (link) => {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(link);
    showAlert("The link is copied.", 2);
  } else prompt("Copy the link:", link);
});

function linkRow(title, advice, link, shown = link) {
  return make(
    "div", { className: "link-row" }, make("b", {}, title), faint(advice),
    make("input", { value: shown, readOnly: true, ariaLabel: title }),
    make("button", { onclick: () => copyLink(link), ariaLabel: `Copy: ${title}` }, "Copy"),
  );
}

function workerRow(person, url, isPaid) {
  const tag = (text, tone) => make("small", { className: `tag ${tone}` }, text);
  return [
    [
      make("button", { className: "link", title: "Show their photos", onclick: () => parts.photos.showWorkOf(person.name) }, personName(person.name)),
      person.isWorking && tag("working", "good"), person.careless && tag("careless", "bad"), person.without_code && tag("no code yet", "warn"),
    ],
    whole(person.tasks), whole(person.skips), person.minutes ? person.minutes.toFixed(1) : "–", twoPlaces(person.score),
    ...(isPaid ? [dollars(person.paid), dollars(person.owed)] : []),
    person.last ? WHEN.format(1000 * person.last) : "–",
    person.secret ? make("button", { className: "link", onclick: () => copyLink(`${url}/work/${person.secret}`) }, "Copy their link") : "",
  ];
}

parts.people = {
  async update() {
    const reply = await call("people").catch(() => null);
    if (!reply || !state.summary) return;
    const { url, invitation, prolific, present } = reply;
    const { summary: { money }, project: { crowd } } = state;
    const people = reply.people.map((one) => ({ ...one, isWorking: present.includes(one.name) || (crowd === "mturk" && Date.now() / 1000 - one.last < RECENT_SECONDS) }));
    const [working, careless] = [people.filter((one) => one.isWorking).length, people.filter((one) => one.careless).length];
    const isPaid = money.paid + money.owed + money.reserved > 0;
    setText("people-about", `The rounds ask ${CROWDS[crowd] ?? crowd}. Careless workers get no more tasks, and their answers count for little.`);
    fill("money", [money, working, careless, people.length], () => [
      figure("Working now", whole(working), `of ${whole(people.length)}${careless ? `; ${whole(careless)} careless` : ""}`),
      figure("Time", money.minutes ? duration(60 * money.minutes) : "–", crowd === "simulated" ? "simulated" : "spent labelling"),
      figure(money.rehearsed ? "Rehearsed" : "Spent", dollars(money.spent), money.budget === null ? "no budget is set" : `of ${dollars(money.budget)}`),
      isPaid && figure("Owed", dollars(money.owed), `${dollars(money.paid)} is paid`),
      isPaid && figure("Reserved", dollars(money.reserved), "for work that is still out"),
    ]);
    const isLocal = /^http:\/\/(127\.|localhost|\[::1\])/.test(url);
    const reach = isLocal ? " It works only on this computer, until you set host in partloop.toml." : "";
    fill("links", [url, invitation], () => [
      invitation ? linkRow(prolific ? "The study's URL, for Prolific" : "The workers' link", `It leads to the questions, and nowhere else.${reach}`, invitation)
        : faint('To have a team label, set crowd = "web" in partloop.toml. Their link then appears here.'),
      linkRow("Your link", "Whoever has it can do all that you can here, so keep it to yourself.", url + location.pathname.replace(/.*(?=\/owner\/)/, ""), `${url}/owner/••••••••`),
    ]);
    fill("workers", people, () => [people.length ? table(
      ["Name", "Tasks", "Skips", "Minutes", "Agreement", ...(isPaid ? ["Paid", "Owed"] : []), "Last answer", ""],
      people.map((person) => workerRow(person, url, isPaid)),
    ) : faint("Nobody has answered yet.")]);
  },
};
