import { expect, it } from "vitest";
import { hashOf, routeOf, splitToken } from "../../console/state/route.js";

it("keeps the list's filters in the address, also beside a token", () => {
  const filters = { search: "a&b #c token=d 连接 ", service: "pay/api?", since: "2026-03-01T09:00Z", cursor: "WzFd" };
  const hash = hashOf({ filters });
  expect(routeOf(hash)).toEqual({ filters });
  expect(splitToken(hash)).toEqual({ token: undefined, hash });
  expect(splitToken(`${hash}&token=t`)).toEqual({ token: "t", hash });
  expect([hashOf({ filters: { search: "" } }), routeOf("#/?other=1&source=")]).toEqual(["#/", {}]);
});
