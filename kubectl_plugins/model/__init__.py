"""Reports, findings and changes. Data only."""
