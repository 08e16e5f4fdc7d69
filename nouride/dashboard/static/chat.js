// The chat's message box: sending without leaving the page, files, and completion.

import { refresh } from "./live.js";

const composer = document.getElementById("composer");
const { text, file } = composer.elements;
const [list, problem, chosen] = ["completions", "problem", "chosen"].map((id) => document.getElementById(id));
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let key = newKey(); // Kept until a message is taken or changed, so that a retry is not a second one.
let sending = Promise.resolve(); // One at a time, so that they arrive in order.

async function post(body) {
  try {
    const response = await fetch(composer.action, { method: "POST", body, headers: { "X-Refresh": "1" } });
    if (response.redirected) location.assign(response.url);
    problem.textContent = response.ok ? "" : await refusal(response);
  } catch {
    problem.textContent = "Not sent: the daemon cannot be reached. Try again.";
  }
  problem.hidden = !problem.textContent;
  refresh();
  return problem.hidden;
}

// A proxy's error has no body, or is a whole page.
async function refusal(response) {
  if (response.status === 401) return "You are signed out.";
  const ours = response.headers.get("Content-Type")?.startsWith("text/plain");
  return (ours && (await response.text())) || `Not sent: HTTP ${response.status}. Try again.`;
}

function send() {
  const sent = { text: text.value, files: [...file.files], key };
  if (!sent.text.trim() && !sent.files.length) return;
  const body = new FormData(composer);
  body.set("key", key);
  fill("", [], newKey());
  document.querySelector(".scroller").scrollTop = 0;
  sending = sending.then(async () => {
    if (await post(body)) return;
    const untouched = !text.value && !file.files.length;
    const both = [sent.text, text.value].filter(Boolean).join("\n");
    fill(both, [...sent.files, ...file.files], untouched ? sent.key : newKey());
  });
}

function fill(words, files, itsKey) {
  text.value = words;
  choose(files);
  key = itsKey;
  complete();
}

function choose(files) {
  const transfer = new DataTransfer();
  for (const item of files) transfer.items.add(item);
  file.files = transfer.files;
  key = newKey();
  chosen.firstChild.textContent = files.map((item) => item.name).join(", ");
  chosen.hidden = !files.length;
}

const typedWord = () => text.value.slice(0, text.selectionStart).match(/^\/\S*$|(?<!\S)@\S*$/)?.[0];
const offered = () => [...list.children].filter((option) => !option.hidden);
const selected = () => list.querySelector("[aria-selected=true]");

function complete() {
  const word = typedWord()?.toLowerCase();
  for (const option of list.children) option.hidden = !word || !option.dataset.word.toLowerCase().startsWith(word);
  list.hidden = !offered().length;
  select(offered()[0]);
}

function select(chosenOption) {
  for (const option of list.children) option.ariaSelected = option === chosenOption;
  text.setAttribute("aria-activedescendant", chosenOption?.id ?? "");
  chosenOption?.scrollIntoView({ block: "nearest" });
}

function accept(option) {
  const end = text.selectionStart;
  text.setRangeText(`${option.dataset.word} `, end - (typedWord()?.length ?? 0), end, "end");
  text.focus();
  complete();
}

text.addEventListener("keydown", (event) => {
  // Safari ends a composition before the Enter that confirms it, which only the code 229 gives away.
  if (event.isComposing || event.keyCode === 229 || event.shiftKey) return;
  const option = !list.hidden && selected();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (option && step) select(offered().at((offered().indexOf(option) + step) % offered().length));
  else if (option && event.key === "Escape") list.hidden = true;
  else if (option && event.key === "Tab") accept(option);
  else if (event.key !== "Enter") return;
  else if (option && option.dataset.word !== typedWord()) accept(option);
  else if (matchMedia("(pointer: coarse)").matches) return; // A phone has no Shift for a new line.
  else send();
  event.preventDefault();
});
text.addEventListener("input", complete);
composer.addEventListener("input", () => (key = newKey()));
list.addEventListener("click", (event) => event.target.closest("li") && accept(event.target.closest("li")));
file.addEventListener("change", () => choose([...file.files]));
chosen.lastChild.addEventListener("click", () => choose([]));
document.addEventListener("dragover", (event) => event.preventDefault());
for (const name of ["paste", "drop"]) {
  document.addEventListener(name, (event) => {
    const { files, types } = event.clipboardData ?? event.dataTransfer;
    // An office program adds a picture of the text that was copied.
    const isText = name === "paste" && types.includes("text/plain") && types.includes("text/html");
    if (!files.length || isText) return;
    event.preventDefault();
    choose([...file.files, ...files]);
  });
}
document.addEventListener("submit", (event) => {
  if (event.target === composer) send();
  else if ("press" in event.target.dataset) post(new FormData(event.target, event.submitter));
  else return;
  event.preventDefault();
});
