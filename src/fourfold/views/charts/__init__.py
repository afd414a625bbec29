"""What each chart shows, said once for the HTML report and for Matplotlib."""
