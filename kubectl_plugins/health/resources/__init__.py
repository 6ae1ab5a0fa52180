"""Is this resource well, or gone, and if not, why?"""
