"""Results for people and other tools: pictures, clips, pages and exports."""
