"""What commands write: output folders, reports, pictures and overlays."""
