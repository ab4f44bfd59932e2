import { adjust, choice, type Key, param } from "../state/address";
import type { Column } from "./table";

interface Order<Name> {
  sort: Name;
  reverse: boolean;
  /** For the column that sorts by `name`. Names rise and numbers fall, unless reversed. */
  sortBy: (name: Name) => Column<unknown>["sort"];
}

/** A table's order, which the address has under two keys. */
export function orderIn<Name extends string>(
  [sortKey, reverseKey]: [Key, Key],
  names: readonly [Name, ...Name[]],
): Order<Name> {
  const [sort, reverse] = [choice(sortKey, names), param(reverseKey) !== null];
  const direction = (sort === "name") === reverse ? "descending" : "ascending";
  const sortBy: Order<Name>["sortBy"] = (name) => ({
    direction: name === sort ? direction : undefined,
    choose: () => adjust({ [sortKey]: name, [reverseKey]: name === sort && !reverse ? "1" : null }),
  });
  return { sort, reverse, sortBy };
}
