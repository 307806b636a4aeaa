name: ommatid
display_name: ommatid
contributions:
  commands:
    - id: ommatid.painting_widget
      title: Learn from strokes
      python_name: ommatid.napari_plugin.widget:PaintingWidget
  widgets:
    - command: ommatid.painting_widget
      display_name: Learn from strokes
