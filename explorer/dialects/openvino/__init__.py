"""OpenVINO IR, versions 10 and 11."""
