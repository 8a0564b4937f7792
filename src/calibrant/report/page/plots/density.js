// Paints thousands of spectra on a canvas over Plotly's axes. One trace each would take seconds.

/**
 * @typedef {{positions: ArrayLike<number>, values: Float32Array, gaps?: number[]}} Spectra
 *   `values` is in row-major order. The line breaks before each channel listed in `gaps`.
 * @typedef {{width: number, height: number, scale: number,
 *   x: (value: number) => number, y: (value: number) => number}} View
 *   The canvas size, its pixels per CSS pixel, and the conversions from data values to pixels.
 */

/**
 * Adds a canvas over the plot area, paints it, and repaints it after each zoom or resize.
 * @param {any} plot a drawn Plotly graph element
 * @param {number} scale canvas pixels per CSS pixel
 * @param {(context: CanvasRenderingContext2D, view: View) => void} onPaint
 */
export function addCanvas(plot, scale, onPaint) {
  const canvas = document.createElement("canvas");
  canvas.style.cssText = "position: absolute; pointer-events: none";
  // Plotly's first SVG holds the axes, and the later ones hold the hover labels.
  plot.querySelectorAll(".main-svg")[1].before(canvas);
  let paintedGeometry = "";

  /** @param {boolean} force whether to paint even if the geometry is unchanged */
  function repaint(force) {
    const area = plot.querySelector(".nsewdrag");
    if (!area) return;
    const [left, top, cssWidth, cssHeight] = ["x", "y", "width", "height"].map((name) =>
      Number(area.getAttribute(name)),
    );
    const { xaxis, yaxis } = plot.layout;
    const geometry = [left, top, cssWidth, cssHeight, xaxis.range, yaxis.range].join();
    if (geometry === paintedGeometry && !force) return;
    paintedGeometry = geometry;
    const box = { left, top, width: cssWidth, height: cssHeight };
    for (const [name, pixels] of Object.entries(box)) canvas.style.setProperty(name, `${pixels}px`);
    const width = Math.max(1, Math.round(cssWidth * scale));
    const height = Math.max(1, Math.round(cssHeight * scale));
    // Setting the size also clears the canvas.
    Object.assign(canvas, { width, height });
    const x = createPixelScale(xaxis, 0, width);
    const y = createPixelScale(yaxis, height, 0);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    onPaint(context, { width, height, scale, x, y });
  }

  plot.on("plotly_afterplot", () => repaint(false));
  repaint(true);
  return { canvas, paint: () => repaint(true) };
}

/**
 * Returns a function that maps the range of a Plotly axis to the pixels from `start` to `end`.
 * @param {{type?: string, range: number[]}} axis
 * @param {number} start
 * @param {number} end
 * @returns {(value: number) => number}
 */
export function createPixelScale({ type, range: [low, high] }, start, end) {
  const slope = (end - start) / (high - low);
  if (type === "log") return (value) => start + (Math.log10(value) - low) * slope;
  return (value) => start + (value - low) * slope;
}

/**
 * Paints `rows`. A pixel has the mean color of the spectra that cross it. Its opacity grows with
 * the logarithm of their count, so that a single outlying spectrum stays visible.
 * @param {CanvasRenderingContext2D} context
 * @param {View} view
 * @param {Spectra} spectra
 * @param {Iterable<number>} rows
 * @param {(row: number) => ArrayLike<number>} getColor red, green and blue, from 0 to 255
 * @param {number} minOpacity the opacity of a single spectrum
 */
export function paintSpectra(context, view, spectra, rows, getColor, minOpacity = 0.55) {
  const { width, height } = view;
  const channelCount = spectra.positions.length;
  const { columns, edgeChannels, edgeWeights } = mapPixelColumns(view, spectra);
  const thickness = Math.round(view.scale);
  const [zeroPixel, slope] = [view.y(0), view.y(1) - view.y(0)];
  // A difference array for each pixel column: a spectrum adds its color and a count of 1 at its top
  // pixel, and subtracts them below its bottom pixel.
  const stride = 4 * (height + 1);
  const differences = new Int32Array(width * stride);
  for (const row of rows) {
    const values = spectra.values.subarray(row * channelCount, (row + 1) * channelCount);
    const color = getColor(row);
    const [red, green, blue] = [color[0] | 0, color[1] | 0, color[2] | 0];
    for (let index = 0; index < columns.length; index++) {
      const first = edgeChannels[2 * index];
      const last = edgeChannels[2 * index + 1];
      const entry = values[first] + (values[first + 1] - values[first]) * edgeWeights[2 * index];
      const exit = values[last] + (values[last + 1] - values[last]) * edgeWeights[2 * index + 1];
      let low = entry < exit ? entry : exit;
      let high = entry < exit ? exit : entry;
      for (let channel = first + 1; channel <= last; channel++) {
        if (values[channel] < low) low = values[channel];
        if (values[channel] > high) high = values[channel];
      }
      const top = zeroPixel + slope * high;
      const bottom = zeroPixel + slope * low;
      if (!(bottom >= 0 && top < height)) continue;
      const topOffset = columns[index] * stride + 4 * (top < 0 ? 0 : top | 0);
      const bottomOffset = columns[index] * stride + 4 * (Math.min(bottom + thickness, height) | 0);
      differences[topOffset] += red;
      differences[topOffset + 1] += green;
      differences[topOffset + 2] += blue;
      differences[topOffset + 3] += 1;
      differences[bottomOffset] -= red;
      differences[bottomOffset + 1] -= green;
      differences[bottomOffset + 2] -= blue;
      differences[bottomOffset + 3] -= 1;
    }
  }
  context.putImageData(accumulateImage(differences, width, height, minOpacity), 0, 0);
}

/**
 * Returns the pixel `columns` that a line crosses and, for both edges of each, the preceding
 * channel (`edgeChannels`) and the interpolation weight of the next one (`edgeWeights`).
 * @param {View} view
 * @param {Spectra} spectra
 */
function mapPixelColumns(view, { positions, gaps = [] }) {
  /** @type {Map<number, number[]>} */
  const edges = new Map();
  const gapChannels = new Set(gaps);
  for (let channel = 0; channel + 1 < positions.length; channel++) {
    if (gapChannels.has(channel + 1)) continue;
    const [current, next] = [view.x(positions[channel]), view.x(positions[channel + 1])];
    const end = Math.min(Math.max(current, next), view.width);
    for (let column = Math.max(0, Math.floor(Math.min(current, next))); column < end; column++) {
      const weights = [column, column + 1].map((edge) =>
        Math.min(1, Math.max(0, (edge - current) / (next - current) || 0)),
      );
      const [first, entry] = edges.get(column) ?? [channel, Math.min(...weights)];
      edges.set(column, [first, entry, channel, Math.max(...weights)]);
    }
  }
  const edgeList = [...edges.values()];
  return {
    columns: Int32Array.from(edges.keys()),
    edgeChannels: Int32Array.from(edgeList.flatMap((edge) => [edge[0], edge[2]])),
    edgeWeights: Float64Array.from(edgeList.flatMap((edge) => [edge[1], edge[3]])),
  };
}

/**
 * Converts the difference arrays to an image by a cumulative sum down each pixel column.
 * @param {Int32Array} differences
 * @param {number} width
 * @param {number} height
 * @param {number} minOpacity
 */
function accumulateImage(differences, width, height, minOpacity) {
  const image = new ImageData(width, height);
  const pixels = image.data;
  const opacity = Float32Array.from(
    { length: 64 },
    (_, count) => 255 * (minOpacity + ((1 - minOpacity) * Math.log(count)) / Math.log(63)),
  );
  for (let column = 0; column < width; column++) {
    let [red, green, blue, count] = [0, 0, 0, 0];
    for (
      let pixelRow = 0, index = 4 * column * (height + 1);
      pixelRow < height;
      pixelRow++, index += 4
    ) {
      red += differences[index];
      green += differences[index + 1];
      blue += differences[index + 2];
      count += differences[index + 3];
      if (!count) continue;
      const pixel = 4 * (pixelRow * width + column);
      pixels[pixel] = red / count;
      pixels[pixel + 1] = green / count;
      pixels[pixel + 2] = blue / count;
      pixels[pixel + 3] = opacity[count < 63 ? count : 63];
    }
  }
  return image;
}
