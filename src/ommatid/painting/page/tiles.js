// Fetching the tiles that are in view, a few at a time. An outdated tile is shown until its successor is there.

import { Refusal } from "./api.js";
import { store, update } from "./store.js";

const SPARE_TILES = 48;

/** @template Content */
export class TileCache {
  /**
   * @param {(place: Place) => Promise<Content>} fetchTile
   * @param {number} atOnce How many requests may be under way.
   * @param {() => void} onArrival
   */
  constructor(fetchTile, atOnce, onArrival) {
    this.fetchTile = fetchTile;
    this.atOnce = atOnce;
    this.onArrival = onArrival;
    /** @type {Map<string, {place: Place, version: number, content: Content | null}>} In the order of last use. */
    this.tiles = new Map();
    /** @type {Set<string>} */
    this.underWay = new Set();
    /** @type {(message: string) => void} */
    this.onRefusal = () => {};
  }

  /**
   * Go on fetching these. Earlier ones in the list go first.
   * @param {Place[]} places
   * @param {number} version
   */
  want(places, version) {
    for (const place of places) {
      const tile = this.tiles.get(place.key);
      if (tile) {
        this.tiles.delete(place.key);
        this.tiles.set(place.key, tile);
      }
      const canStart = store.connected && this.underWay.size < this.atOnce && !this.underWay.has(place.key);
      if (canStart && this.versionAt(place) < version) this.load(place, version);
    }
    for (const key of this.tiles.keys()) {
      if (this.tiles.size <= places.length + SPARE_TILES) break;
      this.tiles.delete(key);
    }
  }

  /** @param {Place} place */
  versionAt(place) {
    return this.tiles.get(place.key)?.version ?? -1;
  }

  /** @param {Place} place */
  contentAt(place) {
    return this.tiles.get(place.key)?.content;
  }

  /**
   * @param {Place} place
   * @param {number} version
   */
  async load(place, version) {
    this.underWay.add(place.key);
    try {
      this.tiles.set(place.key, { place, version, content: await this.fetchTile(place) });
    } catch (error) {
      if (error instanceof Refusal) {
        this.tiles.set(place.key, { place, version, content: null });
        if (place.image === store.image) this.onRefusal(error.message);
      } else {
        update({ connected: false });
      }
    }
    this.underWay.delete(place.key);
    this.onArrival();
  }

  /**
   * What there is for a place: its own tile, or else those of other levels that overlap it, the finest last.
   * @param {Place} place
   */
  standIns(place) {
    const exact = this.tiles.get(place.key);
    if (exact) return [exact];
    const overlapping = [...this.tiles.values()].filter((tile) => overlap(tile.place, place));
    return overlapping.sort((one, other) => other.place.level - one.place.level);
  }
}

/**
 * @param {Place} one
 * @param {Place} other
 */
function overlap(one, other) {
  const [small, large] = one.side < other.side ? [one, other] : [other, one];
  const ratio = large.side / small.side;
  const isWithin = Math.floor(small.row / ratio) === large.row && Math.floor(small.column / ratio) === large.column;
  return isWithin && one.stamp === other.stamp && one.image === other.image && one.plane === other.plane;
}

/** @param {Place} place */
export function asQuery({ image, plane, level, row, column }) {
  return { image, plane, level, row, column };
}
