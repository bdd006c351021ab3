// Requests to the server. A failure is an Error whose message is written for the user.

async function request(path, options) {
  let response;
  try {
    response = await fetch(`/api/${path}`, options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The server does not answer.");
  }
  if (response.ok) return response;
  const text = await response.text();
  throw new Error(text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)));
}

export function get(path, parameters, signal) {
  return request(`${path}?${new URLSearchParams(parameters)}`, { signal });
}

function send(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body), signal });
}

export async function post(path, body, signal) {
  return (await send(path, body, signal)).json();
}

// The browser saves the answer, under the name that the server gives it.
export async function download(path, body) {
  const response = await send(path, body);
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
