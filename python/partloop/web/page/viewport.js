const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Places a photo's canvas on its stage, and converts between the screen and the photo's pixels.
class Viewport {
  size = [1, 1];
  zoom = 1;
  centre = [0.5, 0.5];
  scale = 1;

  constructor(stage, canvas, onChange) {
    Object.assign(this, { stage, canvas, onChange });
    new ResizeObserver(() => this.layOut()).observe(stage);
    stage.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 400), this.toPhoto(event));
    }, { passive: false });
  }

  reset(size = this.size) {
    Object.assign(this, { size, zoom: 1, centre: [size[0] / 2, size[1] / 2] });
    this.layOut();
  }

  layOut() {
    const margin = 14;  // Room for the handles of a box that touches the edge.
    const room = [this.stage.clientWidth, this.stage.clientHeight];
    if (!room[0] || !room[1]) return;
    this.scale = this.zoom * Math.min(...room.map((side, axis) => (side - 2 * margin) / this.size[axis]));
    this.centre = this.centre.map((value, axis) => {
      const half = Math.min((room[axis] / 2 - margin) / this.scale, this.size[axis] / 2);
      return clamp(value, half, this.size[axis] - half);
    });
    Object.assign(this.canvas.style, {
      left: room[0] / 2 - this.centre[0] * this.scale + "px",
      top: room[1] / 2 - this.centre[1] * this.scale + "px",
      width: this.size[0] * this.scale + "px",
      height: this.size[1] * this.scale + "px",
    });
    this.onChange();
  }

  toPhoto({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return [(clientX - left) * this.size[0] / width, (clientY - top) * this.size[1] / height];
  }

  // The point `fixed`, in the photo's pixels, stays where it is on the screen.
  zoomBy(factor, fixed = this.centre) {
    const zoom = clamp(this.zoom * factor, 1, 16);
    this.centre = this.centre.map((value, axis) => fixed[axis] + (value - fixed[axis]) * this.zoom / zoom);
    this.zoom = zoom;
    this.layOut();
  }

  panBy(dx, dy) {
    this.centre = [this.centre[0] - dx / this.scale, this.centre[1] - dy / this.scale];
    this.layOut();
  }
}
