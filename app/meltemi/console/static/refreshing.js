// A page with data-refresh="SECONDS" renews its parts that have data-live, and leaves alone what is being typed.

function showTime(clock, stale = false) {
  const time = new Date(1000 * clock.dataset.now).toLocaleTimeString("en-GB");
  clock.textContent = stale ? `Not updated since ${time}: the service does not answer` : `Updated at ${time}`;
  clock.className = stale ? "badge critical" : "muted";
}

async function renew(clock, wireUp) {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30_000) });
  if (response.redirected) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const focused = document.activeElement.getAttribute("href");
  for (const part of document.querySelectorAll("[data-live]")) {
    const renewed = fresh.getElementById(part.id) ?? document.createElement("span");
    const hadFocus = part.contains(document.activeElement);
    part.replaceWith(renewed);
    wireUp(renewed);
    if (hadFocus) [...renewed.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
  }
  clock.dataset.now = fresh.querySelector("[data-refresh]").dataset.now;
}

export function keepFresh(clock, wireUp) {
  const again = () => renew(clock, wireUp).then(() => showTime(clock), () => showTime(clock, true));
  showTime(clock);
  setInterval(again, 1000 * clock.dataset.refresh);
}
