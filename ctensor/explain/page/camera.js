// Panning and zooming the graph: by dragging, pinching or the wheel, and to follow the current node.

const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

class Camera {
  static READABLE = 0.8; // the least scale at which a node's name can be read
  static FAR = 0.4; // below this, modules are folded
  static MARGIN = 20;

  constructor(frame, world, size) {
    Object.assign(this, { frame, world, size, pointers: new Map() });
    frame.addEventListener("pointerdown", (event) => {
      this.pointers.set(event.pointerId, event);
      this.pressed = event;
    });
    // A drag that starts on a node also ends on it, and is not meant as a click.
    frame.addEventListener("click", (event) => {
      if (this.pressed && distance(event, this.pressed) > 4) event.stopPropagation();
    }, { capture: true });
    addEventListener("pointermove", (event) => this.drag(event));
    for (const name of ["pointerup", "pointercancel"]) {
      addEventListener(name, (event) => this.pointers.delete(event.pointerId));
    }
    frame.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.reset();
  }

  get view() {
    return this.frame.getBoundingClientRect();
  }

  get fittingScale() {
    return Math.min(this.scaleToFit("width"), this.scaleToFit("height"), 1.2);
  }

  scaleToFit(side) {
    return (this.view[side] - 2 * Camera.MARGIN) / this.size[side];
  }

  reset() {
    const isTall = this.fittingScale < Camera.READABLE;
    const scale = isTall ? Math.min(this.scaleToFit("width"), 1) : this.fittingScale;
    this.scale = Math.max(scale, Camera.READABLE);
  }

  // Centre on `box`, but without showing empty space beyond the graph.
  follow(box, glides = true) {
    const offset = (start, side) => {
      const spare = this.view[side] - this.size[side] * this.scale;
      if (spare >= 0) return spare / 2;
      const centred = this.view[side] / 2 - (start + box[side] / 2) * this.scale;
      return Math.min(Camera.MARGIN, Math.max(spare - Camera.MARGIN, centred));
    };
    this.followed = box;
    this.moveTo(offset(box.x, "width"), offset(box.y, "height"), glides);
  }

  toggleFit() {
    if (this.scale === this.fittingScale) this.reset();
    else this.scale = this.fittingScale;
    this.follow(this.followed);
  }

  zoom(factor, x = this.view.width / 2, y = this.view.height / 2) {
    const scale = Math.min(3, Math.max(this.fittingScale / 2, this.scale * factor));
    const change = scale / this.scale;
    this.scale = scale;
    this.moveTo(x + (this.x - x) * change, y + (this.y - y) * change);
  }

  zoomAt(factor, event) {
    this.zoom(factor, event.clientX - this.view.left, event.clientY - this.view.top);
  }

  wheel(event) {
    event.preventDefault();
    // A trackpad's pinch arrives as the wheel with Ctrl held.
    if (event.ctrlKey || event.metaKey) this.zoomAt(1.005 ** -event.deltaY, event);
    else this.moveTo(this.x - event.deltaX, this.y - event.deltaY);
  }

  drag(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    const other = [...this.pointers.values()].find((pointer) => pointer !== before);
    this.pointers.set(event.pointerId, event);
    if (other) {
      this.zoomAt(distance(event, other) / distance(before, other) || 1, other);
    } else {
      this.moveTo(this.x + event.clientX - before.clientX, this.y + event.clientY - before.clientY);
    }
  }

  moveTo(x, y, glides = false) {
    Object.assign(this, { x, y });
    setClasses(this.world, { gliding: glides, far: this.scale < Camera.FAR });
    this.world.style.setProperty("--scale", this.scale);
    this.world.style.transform = `translate(${x}px, ${y}px) scale(${this.scale})`;
  }
}
