"use strict";

async function post(url) {
  const response = await fetch(url, { method: "POST" });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response.json();
}

const inbox = document.querySelector("tidings-inbox");
inbox.getToken = async () => (await post("shop/token")).token;
// The example's links lead to a shop that does not exist.
inbox.addEventListener("tidings-open", (event) => event.preventDefault());

for (const button of document.querySelectorAll("button[data-url]")) {
  const status = button.nextElementSibling;
  let fading;
  button.addEventListener("click", async () => {
    const accepted = await post(button.dataset.url).then(() => true, () => false);
    status.className = accepted ? "badge good" : "badge bad";
    status.textContent = accepted ? "Accepted" : "Not accepted";
    clearTimeout(fading);
    fading = setTimeout(() => (status.textContent = ""), 3000);
  });
}
