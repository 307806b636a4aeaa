"""The widget for napari, which finds it through ``napari.yaml``. Nothing else imports this."""
