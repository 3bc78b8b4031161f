// Replace the key that was given at the browser's prompt. Returns whether that worked.
function signOut(prefix) {
  const request = new XMLHttpRequest();
  // Not asynchronous, so that no later request can still carry the key.
  request.open("GET", `${prefix}/sign-out`, false, "signed-out", "signed-out");
  request.send();
  return request.status === 204;
}
