// Calls to the API, and the one way in which text reaches the page: as text.

export async function call(method, path, body, headers = {}) {
  let response;
  try {
    response = await fetch(path, { method, body, headers: { "X-Meltemi-Console": "1", ...headers } });
  } catch {
    throw new Error("The service does not answer. Check that it is running, and try again.");
  }
  if (response.status === 401) location.assign("/login");
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw Object.assign(new Error(answer.detail ?? response.statusText), answer);
  return answer;
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const refusal = (error) =>
  element("p", { className: "note critical", role: "alert" }, error.message[0].toUpperCase() + error.message.slice(1));

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const local = (time) => time.slice(0, 16).replace("T", " ");
