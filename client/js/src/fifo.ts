/** A list that loses its first item in constant time, which a long array does not. */
export class Fifo<T> {
  private items: (T | undefined)[] = [];
  private head = 0;

  get length(): number {
    return this.items.length - this.head;
  }

  at(index: number): T {
    return this.items[this.head + index] as T;
  }

  push(item: T): void {
    this.items.push(item);
  }

  pop(): T {
    return this.items.pop() as T;
  }

  shift(): T {
    const item = this.at(0);
    this.items[this.head++] = undefined;
    if (this.head > this.length) {
      this.items = this.items.slice(this.head);
      this.head = 0;
    }
    return item;
  }

  clear(): void {
    this.items = [];
    this.head = 0;
  }
}
