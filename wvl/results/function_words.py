"""Words that say nothing about a post's subject, in Indonesian and English, slang included."""

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

_INDONESIAN = """
    ada adalah agar aja akan aku amp anda antara apa atas atau bagi bahwa banget bgt begitu belum
    bisa buat bukan cuma dah dalam dan dapat dari deh dengan dg dgn di dia dlm doang dong dr emang
    engga enggak ga gak gini gitu gk gua gue gw hanya harus ia ini itu jadi jangan jd jg juga kah
    kalau kalian kalo kami kamu kan karena kau kayak ke kenapa kepada kita klo kok krn ku lagi lah
    lain lebih lg lo loh lu mah maka mana masih mau memang mereka mu nah namun ngga nggak nih nya
    oleh pada para pun saat saja sama sampai sangat saya sdh sebagai sekali semua seperti si siapa
    sih sm sudah supaya tak tapi tau tdk telah tentang terus tidak tp trs tuh udah udh untuk utk
    ya yaitu yang yg
"""
# What is left of English contractions, and the placeholders that data sets put in tweets.
_OTHERS = "didn doesn don dont im isn just ll ve did does rt url user http https www"
FUNCTION_WORDS = frozenset([*_INDONESIAN.split(), *_OTHERS.split(), *ENGLISH_STOP_WORDS])
