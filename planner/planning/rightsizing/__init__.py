"""Which node pools should I buy?"""
