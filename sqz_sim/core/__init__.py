"""What every other folder needs: errors, settings, provider rules, dates and workers."""
