// Keeps the home page current. It asks for the jobs in progress, and for the lists only once those have changed.

const BUSY_MILLISECONDS = 1000;
const IDLE_MILLISECONDS = 3000;
const REFUSED = [401, 403];

// A key that was given in the address must not go into a request's own.
const address = location.origin + location.pathname;
let isSignedOut = false;

async function fetchPage(query) {
  const reply = await fetch(address + query);
  isSignedOut = REFUSED.includes(reply.status);
  if (!reply.ok) throw new Error(`The service replied ${reply.status}.`);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

function copySection(id, page) {
  const [shown, fresh] = [document, page].map((own) => own.getElementById(id));
  if (!shown.isEqualNode(fresh)) shown.replaceWith(fresh);
}

const stateOf = (page) => page.getElementById("unfinished").dataset.state;

async function refresh() {
  let page = await fetchPage("?only_unfinished=true");
  if (stateOf(page) !== stateOf(document)) {
    page = await fetchPage(location.search);
    copySection("listed", page);
  }
  copySection("unfinished", page);
}

async function keepCurrent() {
  while (!isSignedOut) {
    const isBusy = document.querySelector("#unfinished li");
    await new Promise((wake) => setTimeout(wake, isBusy ? BUSY_MILLISECONDS : IDLE_MILLISECONDS));
    if (!document.hidden) await refresh().catch(console.warn); // The service may be restarting.
  }
}

keepCurrent();
