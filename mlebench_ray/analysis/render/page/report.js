"use strict";
// What an agent wrote reaches the page only through textContent.
const data = JSON.parse(document.getElementById("data").textContent);
const dialog = document.querySelector("dialog");

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function show(number) {
  const attempt = data.attempts[number];
  const title = `${data.labels[attempt.entry]} on ${attempt.competition}, seed ${attempt.seed}`;
  const facts = element("dl");
  for (const [name, value] of [["Attempt", attempt.id], ...data.facts.map((name, i) => [name, attempt.facts[i]])]) {
    if (value !== null) facts.append(element("dt", name), element("dd", value));
  }
  const findings = [...document.querySelectorAll(`#audit [data-finding="${number}"]`)].map((node) => node.cloneNode(true));
  const files = (attempt.files ?? []).map(([heading, text], place) => {
    const file = Object.assign(element("details"), { open: place < 2 });
    file.append(element("summary", heading), element("pre", data.texts[text]));
    return file;
  });
  document.getElementById("attempt-title").textContent = title;
  document.getElementById("attempt").replaceChildren(facts, ...findings, ...files);
  dialog.showModal();
  dialog.scrollTop = 0;
  const log = files.length && attempt.files[0][0].startsWith("Log") && files[0].lastChild;
  if (log) log.scrollTop = log.scrollHeight;
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.attempt) show(Number(target.dataset.attempt));
  else if (target === dialog || target.id === "close") dialog.close();
});
