"""Raw phone traces and Kaggle's folders, turned into the rows and scans that the indoor model takes."""
