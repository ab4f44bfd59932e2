/** As `fetch`, but an answer that is no success throws. */
export async function get(address: string): Promise<Response> {
  const response = await fetch(address);
  if (response.ok) return response;
  const isPlain = response.headers.get("content-type")?.startsWith("text/plain");
  throw new Error(isPlain ? await response.text() : `the server answered ${response.status}`);
}
