"""Every model is a pack: a folder, a file or an endpoint that states its input, its outputs, its classes and its card.

| Module | The pack | Its outputs |
|---|---|---|
| `networks` | A weights folder, such as the bundled one | Numbered teeth, their states, and outlined regions |
| `objects` | A YOLO, an RF-DETR, a transformers detector, a hosted one or a function | Boxes or outlines |
| `panoramic_check` | The folder `panoramic_check` | Whether an image is a panoramic, and the right way up |
| `lettering` | The folder `lettering` | Burnt-in text, and R and L markers |

The first two detect, and follow `pack.Pack`. Another format of object detector is one more `objects.Predictor`,
and its case in `formats`.
"""
